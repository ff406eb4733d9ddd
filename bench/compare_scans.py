"""Times the scans of KDA and RWKV-7 on an NVIDIA GPU, forward and backward, beside fla's in bf16.

Treadle's time is that of the scan's kernels in the profile of a one-layer model. Neither side counts gates or norms.
"""

import argparse
import json
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import torch
from compare_lengths import models
from fla.ops.kda import chunk_kda
from fla.ops.rwkv7 import chunk_rwkv7
from torch.nn.functional import normalize
from triton.testing import do_bench

HEAD_SIZES = {"kda": 128, "rwkv7": 64}
LOWEST_LOG_DECAY = -0.61  # RWKV-7's. Knowing it, fla takes longer chunks.
STEPS = 10


def fla_milliseconds(scan: str, arguments: argparse.Namespace) -> float:
    shape = [arguments.batch_size, arguments.seq_len, arguments.width // HEAD_SIZES[scan], HEAD_SIZES[scan]]
    q, k, v, dout = (torch.randn(shape, dtype=torch.bfloat16) for _ in range(4))
    unit = normalize(k, dim=-1)
    g = LOWEST_LOG_DECAY * torch.rand(shape)
    function, operands = {
        "kda": (chunk_kda, [q, unit, v, g, torch.rand(shape[:-1], dtype=torch.bfloat16)]),
        "rwkv7": (partial(chunk_rwkv7, lower_bound=LOWEST_LOG_DECAY), [q, g.bfloat16(), k, v, -unit, unit / 2]),
    }[scan]
    for operand in operands:
        operand.requires_grad_()
    return float(do_bench(lambda: torch.autograd.grad(function(*operands)[0], operands, dout), return_mode="median"))


def treadle_milliseconds(scan: str, arguments: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch) / "config.json"
        config.write_text(json.dumps(models(arguments.width, 1)[scan]))
        command = [arguments.treadle, "bench", "--train", "--profile", "--config", config, "--steps", STEPS]
        command += ["--batch-size", arguments.batch_size, "--seq-len", arguments.seq_len, "--device", arguments.device]
        profile = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stderr
    return sum(map(float, re.findall(r"^scan_.* ([\d.]+) +[\d.]+%", profile, re.MULTILINE))) / (1 + STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--treadle", type=Path, required=True)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--seq-len", type=int, default=2048)
    parser.add_argument("--width", type=int, default=2048, help="of all heads together, a multiple of 128")
    arguments = parser.parse_args()

    torch.cuda.set_device(torch.device(arguments.device).index or 0)
    torch.set_default_device(arguments.device)
    print("| Scan | fla, ms | Treadle, ms | Ratio of speeds |\n| --- | --: | --: | --: |")
    for scan in HEAD_SIZES:
        theirs, ours = fla_milliseconds(scan, arguments), treadle_milliseconds(scan, arguments)
        print(f"| {scan} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
