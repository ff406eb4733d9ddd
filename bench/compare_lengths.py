"""Times whole AdamW steps of RWKV-7, KDA and a Llama with as many weights in its products, and prints a table.

A step has the same number of tokens at every length, so a model whose cost for each token is flat keeps its figures.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from compare_training import llama, measure_in_turn


def models(width: int, layers: int) -> dict[str, dict[str, object]]:
    ranks = {"decay_low_rank_dim": 64, "a_low_rank_dim": 64, "v_low_rank_dim": 32, "gate_low_rank_dim": 128}
    # Beside four square matrices, RWKV-7 has two of 4 x width and two of each rank.
    hidden_width = 32 * round((8 * width + 2 * sum(ranks.values())) / 3 / 32)
    baseline = llama(width, hidden_width, layers, width // 64) | {"tie_word_embeddings": False}
    kda = {"num_heads": width // 128, "head_dim": 128, "kda_layers": list(range(1, layers + 1)), "full_attn_layers": []}
    return {
        "llama": baseline,
        "rwkv7": baseline | ranks | {"model_type": "rwkv7", "intermediate_size": 4 * width},
        "kda": baseline | {"model_type": "kimi_linear", "linear_attn_config": kda, "first_k_dense_replace": layers},
    }


def compare(configs: dict[str, Path], length: int, arguments: argparse.Namespace) -> None:
    shape = ["--batch-size", max(1, arguments.tokens // length), "--seq-len", length, "--steps", arguments.steps]
    command = [arguments.treadle, "bench", "--train", "--json", *shape, "--config"]
    timings = measure_in_turn({name: [*command, config] for name, config in configs.items()}, arguments.rounds)
    for name, timing in timings.items():
        if timing is None or timings["llama"] is None:
            sys.exit(f"a model did not finish at length {length}")
        speed = timing.tokens_per_second
        ratio = speed / timings["llama"].tokens_per_second
        print(f"| {length:,} | {name} | {speed:,.0f} | {ratio:.2f} | {timing.peak_rss_mb:,} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lengths", nargs="*", type=int, default=[256, 4096])
    parser.add_argument("--treadle", type=Path, required=True)
    parser.add_argument("--width", type=int, default=768, help="a multiple of 128")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--tokens", type=int, default=1024, help="in a step, or one sequence if that is longer")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3, help="how often the models take turns")
    arguments = parser.parse_args()

    print("| Length | Model | Tokens a second | Ratio to the Llama | Peak MiB |")
    print("| --: | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as scratch:
        configs = {}
        for name, config in models(arguments.width, arguments.layers).items():
            configs[name] = Path(scratch, f"{name}.json")
            configs[name].write_text(json.dumps(config))
        for length in arguments.lengths:
            compare(configs, length, arguments)


if __name__ == "__main__":
    main()
