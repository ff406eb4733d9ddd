"""Times one of fla's scans, forward and backward in bf16, and prints the milliseconds.

Triton compiles hundreds of variants before it chooses among them. Processes with --share divide that work beforehand.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial

import torch
import triton
from fla.ops.gated_delta_rule import chunk_gated_delta_rule
from fla.ops.kda import chunk_kda
from fla.ops.rwkv7 import chunk_rwkv7
from torch.nn.functional import normalize
from triton.runtime.autotuner import Autotuner

# Knowing how weak RWKV-7's decay is, fla takes longer chunks and more tensor cores.
RWKV7_LOWEST_LOG_DECAY = -0.61


def training_step(scan: str, shape: list[int]) -> Callable[[], object]:
    """`shape` is sequences, tokens, heads and the size of a head. Gates and norms are left out, as in Treadle."""
    q, k, v, dout = (torch.randn(shape, dtype=torch.bfloat16) for _ in range(4))
    unit = normalize(k, dim=-1)
    g = RWKV7_LOWEST_LOG_DECAY * torch.rand(shape)
    beta = torch.rand(shape[:-1], dtype=torch.bfloat16)
    function, operands = {
        "kda": (chunk_kda, [q, unit, v, g, beta]),
        "gated_delta": (chunk_gated_delta_rule, [q, unit, v, g[..., 0].contiguous(), beta]),
        "rwkv7": (partial(chunk_rwkv7, lower_bound=RWKV7_LOWEST_LOG_DECAY), [q, g.bfloat16(), k, v, -unit, unit / 2]),
    }[scan]
    for operand in operands:
        operand.requires_grad_()
    return lambda: torch.autograd.grad(function(*operands)[0], operands, dout)


def compile_share(step: Callable[[], object], index: int, count: int) -> None:
    """Fills Triton's cache with every `count`-th variant of each kernel."""
    all_variants = Autotuner.prune_configs
    seen = 0

    def own_variants(tuner: Autotuner, arguments: object) -> object:
        nonlocal seen
        variants = all_variants(tuner, arguments)
        first = (index - seen) % count
        seen += len(variants)
        tuner.cache_results = False
        return [*variants[first::count], variants[0]]  # The first is sure to fit on the device.

    def run_once(_: Autotuner, kernel: Callable[[], object], quantiles: list[float]) -> list[float]:
        kernel()
        return quantiles

    Autotuner.prune_configs = own_variants
    Autotuner.do_bench = run_once
    step()


def milliseconds(step: Callable[[], object], steps: int = 10, rounds: int = 5) -> float:
    # These kernels take well under a millisecond, so Triton's 100 for each variant would only waste a minute.
    Autotuner.do_bench = staticmethod(partial(triton.testing.do_bench, warmup=1, rep=8))
    times = []
    for _ in range(rounds):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        step()
        start.record()
        for _ in range(steps):
            step()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / steps)
    return float(statistics.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", choices=["kda", "gated_delta", "rwkv7"])
    parser.add_argument("shape", nargs=4, type=int, help="sequences, tokens, heads and the size of a head")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--share", nargs=2, type=int, metavar=("INDEX", "COUNT"), help="only compile, and only a part")
    arguments = parser.parse_args()

    torch.cuda.set_device(torch.device(arguments.device).index or 0)
    torch.set_default_device(arguments.device)
    step = training_step(arguments.scan, arguments.shape)
    if arguments.share:
        compile_share(step, *arguments.share)
    else:
        print(milliseconds(step))


if __name__ == "__main__":
    main()
