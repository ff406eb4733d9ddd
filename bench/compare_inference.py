"""Times prefill and decoding of GGUF files in Treadle and in builds of llama-bench, in turn, and prints a table."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

Speeds = tuple[float, float]  # Tokens a second, in prefill and in decoding.


def output_of(command: list[object]) -> str | None:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stderr[-300:], file=sys.stderr)
    return done.stdout if done.returncode == 0 else None


def time_peer(peer: str, model: Path, arguments: argparse.Namespace) -> Speeds | None:
    flags = ["-p", arguments.prompt_tokens, "-n", arguments.gen_tokens, "-t", arguments.threads, "-r", 3, "-o", "json"]
    output = output_of([*shlex.split(peer), "-m", model, *flags])
    if output is None:
        return None
    prefill, decode = (statistics.median(test["samples_ts"]) for test in json.loads(output[output.index("[") :]))
    return prefill, decode


def time_treadle(model: Path, arguments: argparse.Namespace) -> Speeds | None:
    """llama-bench decodes from an empty context, so this does too."""
    speeds = []
    for key, prompt, generated in (("prefill", arguments.prompt_tokens, 0), ("decode", 0, arguments.gen_tokens)):
        flags = ["--prompt-tokens", prompt, "--gen-tokens", generated, "-t", arguments.threads, "--json"]
        output = output_of([arguments.treadle, "bench", "-m", model, *flags])
        if output is None:
            return None
        speeds.append(json.loads(output)[f"{key}_tokens_per_second"])
    return speeds[0], speeds[1]


def compare(model: Path, arguments: argparse.Namespace) -> None:
    peers = dict(arguments.peer)
    found: dict[str, list[Speeds]] = {name: [] for name in [*peers, "Treadle"]}
    for _ in range(arguments.rounds):
        for name, results in found.items():
            if speeds := time_peer(peers[name], model, arguments) if name in peers else time_treadle(model, arguments):
                results.append(speeds)
    medians = {name: [statistics.median(phase) for phase in zip(*each, strict=True)] for name, each in found.items()}
    fastest = [max(phase) for phase in zip(*(medians[name] for name in peers if medians[name]), strict=True)]
    for name, phases in medians.items():
        cells = [f"{speed:,.0f}" for speed in phases] or ["failed", ""]
        ratios = [f"{speed / best:.2f}" for speed, best in zip(phases, fastest, strict=False)] or ["", ""]
        print("| " + " | ".join([model.stem, name, *cells, *ratios]) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--treadle", type=Path, required=True)
    parser.add_argument(
        "--peer", nargs=2, action="append", default=[], metavar=("NAME", "COMMAND"), help="a llama-bench and its flags"
    )
    parser.add_argument("--prompt-tokens", type=int, default=512)
    parser.add_argument("--gen-tokens", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3, help="how often the programs take turns")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    print("| Model | Program | Prefill | Decode | Prefill ratio | Decode ratio |")
    print("| --- | --- | --: | --: | --: | --: |")
    for model in arguments.models:
        compare(model, arguments)


if __name__ == "__main__":
    main()
