"""Times whole AdamW steps of Treadle and of PyTorch in each of its modes, in turn, and prints a table."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


def llama(width: int, hidden_width: int, layers: int, heads: int) -> dict[str, object]:
    return {
        "model_type": "llama",
        "vocab_size": 32000,
        "hidden_size": width,
        "intermediate_size": hidden_width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "tie_word_embeddings": True,
    }


KDA60M = llama(512, 1536, 8, 4) | {
    "model_type": "kimi_linear",
    "vocab_size": 16384,
    "tie_word_embeddings": False,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "num_key_value_heads": 4,
    "kv_lora_rank": 256,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "first_k_dense_replace": 1,
    "num_experts": 8,
    "num_experts_per_token": 2,
    "num_shared_experts": 1,
    "moe_intermediate_size": 256,
    "linear_attn_config": {
        "num_heads": 4,
        "head_dim": 128,
        "short_conv_kernel_size": 4,
        "kda_layers": [1, 2, 3, 5, 6, 7],
        "full_attn_layers": [4, 8],
    },
}
WORKLOADS = {"stories15m": llama(288, 768, 6, 6), "stories110m": llama(768, 2048, 12, 12), "kda60m": KDA60M}
# Only when they are named: the shapes of Qwen3-0.6B, Qwen2.5-0.5B, Llama 3.2 1B and Llama 2 7B,
# and one to try the scripts with.
OTHER_WORKLOADS = {
    "qwen3-0.6b": llama(1024, 3072, 28, 16)
    | {"model_type": "qwen3", "vocab_size": 151936, "num_key_value_heads": 8, "head_dim": 128},
    "llama500m": llama(896, 4864, 24, 14) | {"vocab_size": 151936, "num_key_value_heads": 2},
    "llama1b": llama(2048, 8192, 16, 32) | {"vocab_size": 128256, "num_key_value_heads": 8},
    "llama7b": llama(4096, 11008, 32, 32) | {"tie_word_embeddings": False},
    "tiny": llama(64, 128, 2, 2) | {"vocab_size": 256},
}
TORCH_MODES = ["f32", "f32-compiled", "bf16", "bf16-compiled"]
# PyTorch frees large tensors all the time. These make glibc keep that memory, in huge pages, which speeds it up a lot.
TORCH_ENVIRONMENT = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


@dataclass(frozen=True)
class Timing:
    tokens_per_second: float
    peak_rss_mb: int


def config_of(workload: str, scratch: Path) -> Path:
    """The config.json of a workload's name, written in `scratch`. Anything else is a path already."""
    known = WORKLOADS | OTHER_WORKLOADS
    if workload not in known:
        return Path(workload)
    path = scratch / "config.json"
    path.write_text(json.dumps(known[workload]))
    return path


def measure(command: list[object], environment: dict[str, str], timeout: float | None) -> Timing | None:
    try:
        done = subprocess.run(
            list(map(str, command)), env=os.environ | environment, capture_output=True, text=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        return None
    if done.returncode != 0:
        print(done.stderr[-500:], file=sys.stderr)
        return None
    result = json.loads(done.stdout)
    return Timing(result["tokens_per_second"], result["peak_rss_mb"])


def measure_in_turn(
    commands: dict[str, list[object]], rounds: int, timeout: float | None = None
) -> dict[str, Timing | None]:
    """Each command's median speed and largest memory. Taking turns spreads the machine's moods over all of them."""
    found: dict[str, list[Timing]] = {name: [] for name in commands}
    for finished in range(rounds):
        for name, command in commands.items():
            is_peer = name.startswith("PyTorch")
            if len(found[name]) == finished and (
                timing := measure(command, TORCH_ENVIRONMENT if is_peer else {}, timeout if is_peer else None)
            ):
                found[name].append(timing)
    return {
        name: Timing(statistics.median(t.tokens_per_second for t in each), max(t.peak_rss_mb for t in each))
        if each
        else None
        for name, each in found.items()
    }


def compare(name: str, config: Path, arguments: argparse.Namespace) -> bool:
    """Prints a workload's rows, and tells whether Treadle finished it."""
    shape = ["--batch-size", arguments.batch_size, "--seq-len", arguments.seq_len, "--steps", arguments.steps]
    shape += ["--threads", arguments.threads, "--device", arguments.device]
    shape += ["--lora-rank", arguments.lora_rank] if arguments.lora_rank else []
    script = Path(__file__).with_name("torch_training.py")
    peers = {f"PyTorch {mode}": [arguments.python, script, config, mode, *shape] for mode in arguments.modes}
    ours = {}
    for precision in arguments.precisions:
        flags = [] if precision == "default" else ["--precision", precision]
        flags += ["--method", "lora", "--type", "q8_0"] if arguments.lora_rank else []
        ours[f"Treadle {precision}"] = [
            arguments.treadle,
            "bench",
            "--train",
            "--json",
            "--config",
            config,
            *shape,
            *flags,
        ]
    timings = measure_in_turn(peers | ours, arguments.rounds, arguments.timeout)
    fastest = max((timing.tokens_per_second for peer in peers if (timing := timings[peer])), default=None)

    for program, timing in timings.items():
        if timing is None:
            print(f"| {name} | {program} | did not finish | | |", flush=True)
            continue
        ratio = f"{timing.tokens_per_second / fastest:.2f}" if fastest else ""
        print(
            f"| {name} | {program} | {timing.tokens_per_second:,.0f} | {ratio} | {timing.peak_rss_mb:,} |", flush=True
        )
    return all(timings[program] for program in ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help="names, or paths of config.json files")
    parser.add_argument("--treadle", type=Path, required=True)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has the PyTorch to time")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N, for both programs")
    parser.add_argument("--modes", nargs="*", choices=TORCH_MODES, default=TORCH_MODES)
    parser.add_argument("--precisions", nargs="+", default=["default", "f32"])
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--seq-len", type=int, default=256)
    parser.add_argument("--lora-rank", type=int, default=0, help="time LoRA: beside PEFT, and from Q8_0 for Treadle")
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3, help="how often the programs take turns")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--timeout", type=float, default=400, help="seconds for one mode of PyTorch")
    arguments = parser.parse_args()

    memory = "Peak MiB" if arguments.device == "cpu" else "Peak MiB on the host"
    print(f"| Model | Program | Tokens a second | Ratio to the fastest PyTorch | {memory} |")
    print("| --- | --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as scratch:
        finished = [compare(name, config_of(name, Path(scratch)), arguments) for name in arguments.workloads]
    sys.exit(0 if all(finished) else 1)


if __name__ == "__main__":
    main()
