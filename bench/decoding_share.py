"""Times Treadle's decoding of one sequence, and prints it as a share of the device's memory bandwidth."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from compare_training import config_of


def report(workload: str, scratch: Path, arguments: argparse.Namespace) -> bool:
    """Prints a workload's row, and tells whether it finished."""
    path = config_of(workload, scratch)
    model = ["--config", path, "--type", arguments.type] if path.suffix == ".json" else ["-m", path]
    command = [arguments.treadle, "bench", "--json", *model]
    command += ["--device", arguments.device, "--prompt-tokens", arguments.prompt_tokens]
    command += ["--gen-tokens", arguments.gen_tokens]
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        print(f"| {workload} | did not finish | | | |", flush=True)
        return False
    result = json.loads(done.stdout)
    speeds = (f"{result[f'{phase}_tokens_per_second']:,.0f}" for phase in ("prefill", "decode"))
    share = f"{result['decode_share']:.0%}" if "decode_share" in result else "not measured"
    print("|", " | ".join([workload, *speeds, f"{result['memory_gb_per_second']:,.0f}", share]), "|", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", help="names in compare_training.py, config.json files, or models")
    parser.add_argument("--treadle", type=Path, required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--type", default="bf16", help="of random weights")
    parser.add_argument("--prompt-tokens", type=int, default=512)
    parser.add_argument("--gen-tokens", type=int, default=128)
    arguments = parser.parse_args()

    print("| Model | Prefill, tokens a second | Decoding, tokens a second | Bandwidth, GB/s | Decoding's share of it |")
    print("| --- | --: | --: | --: | --: |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        finished = [report(workload, Path(scratch), arguments) for workload in arguments.workloads]
    sys.exit(0 if all(finished) else 1)


if __name__ == "__main__":
    main()
