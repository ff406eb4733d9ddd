"""Trains a small model with no attention on associative recall, and prints how many answers it gets right.

A sequence of 256 tokens lists 32 pairs of a key and a value. Each key then comes once more, anywhere among filler, and
the model has to follow it with its value. Every sequence has new pairs, so only the recurrent state can hold them.
Training starts with shorter sequences of fewer pairs, where guessing is near enough to the answer to learn from.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path

PAIRS = 32
LENGTH = 256  # With the token that starts it.
KEYS = range(100)
VALUES = range(100, 200)
FILLER = 200
BOUNDARY = 256  # The byte tokenizer's one special token, which ends a document and starts the next.
BATCH = 8

COMMON = {"vocab_size": 257, "hidden_size": 128, "intermediate_size": 64, "num_hidden_layers": 2}
CONFIGS = {
    "rwkv7": COMMON
    | {"model_type": "rwkv7", "head_dim": 64}
    | {f"{name}_low_rank_dim": 16 for name in ("decay", "a", "v", "gate")},
    "kda": COMMON
    | {"model_type": "kimi_linear", "num_attention_heads": 1, "first_k_dense_replace": 2}
    | {"linear_attn_config": {"num_heads": 2, "head_dim": 64, "kda_layers": [1, 2], "full_attn_layers": []}},
}


def make_sequence(rng: random.Random, count: int = PAIRS) -> tuple[list[int], list[int]]:
    """The tokens, and the places of the keys that are asked."""
    length = LENGTH * count // PAIRS
    pairs = [(key, rng.choice(VALUES)) for key in rng.sample(KEYS, count)]
    tokens = [BOUNDARY, *(token for pair in pairs for token in pair)]
    places = rng.sample(range(len(tokens), length - 1, 2), count)
    tokens += [FILLER] * (length - len(tokens))
    for place, pair in zip(places, pairs, strict=True):
        tokens[place : place + 2] = pair
    return tokens, places


def logits_for(treadle: Path, run: Path, tokens: list[int]) -> "array[float]":
    output = run / "logits.safetensors"
    command = [str(treadle), "dump", "-m", str(run), "--ids", ",".join(map(str, tokens)), "-o", str(output), "--force"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    contents = output.read_bytes()  # A header's length, the header, and the one tensor.
    return array("f", contents[8 + int.from_bytes(contents[:8], "little") :])


def accuracy(treadle: Path, run: Path, rng: random.Random, sequences: int) -> float:
    right = 0
    for _ in range(sequences):
        tokens, places = make_sequence(rng)
        logits = logits_for(treadle, run, tokens)
        width = len(logits) // LENGTH
        for place in places:
            row = logits[place * width : (place + 1) * width]
            right += row.index(max(row)) == tokens[place + 1]
    return right / (sequences * PAIRS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("arch", choices=CONFIGS)
    parser.add_argument("--treadle", type=Path, default=Path(__file__).parents[2] / "build/bin/treadle")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--trials", type=int, default=200, help="how many new sequences it is tested on")
    parser.add_argument("--seed", type=int, default=0)
    arguments, training_flags = parser.parse_known_args()

    rng = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as scratch:
        data, config, run = (Path(scratch, name) for name in ("pairs.bin", "config.json", "run"))
        with data.open("wb") as shard:
            windows = arguments.steps * BATCH
            for window in range(windows):
                count = min(PAIRS, 2 << (8 * window // windows))
                for _ in range(PAIRS // count):
                    array("H", make_sequence(rng, count)[0]).tofile(shard)
        config.write_text(json.dumps(CONFIGS[arguments.arch]))
        # Unshuffled windows start where the sequences do.
        command = [arguments.treadle, "train", "--data", data, "--tokenizer", "bytes", "--config", config, "-o", run]
        command += ["--seq-len", LENGTH, "--batch-size", BATCH, "--no-shuffle", "--epochs", 1, "--seed", arguments.seed]
        if subprocess.run([*map(str, command), *training_flags], stdout=sys.stderr).returncode != 0:
            sys.exit(1)
        share = accuracy(arguments.treadle, run, rng, arguments.trials)
        print(f"{arguments.arch} recalls {share:.2%} of the values in new sequences")


if __name__ == "__main__":
    main()
