"""Both GPU backends against the reference, the fixtures and the CPU. Stand-ins are slow, so they share the work."""

import itertools
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest
from conftest import SharedPath, Treadle
from gpus import GPUS, REAL, STAND_INS
from runs import column

F32 = ("--precision", "f32")
ARCHITECTURES = [
    *("llama", "qwen2", "qwen3", "qwen3_moe", "gemma2", "transformer", "gpt2", "mlp"),
    *("rwkv7", "arwkv7", "kda", "qwen3_5"),
]
FIXTURES = [
    *("llama", "qwen2", "qwen3", "qwen3_moe", "gemma2", "gpt2", "kimi_linear", "qwen3_5"),
    *(f"gguf_{name}" for name in ("llama", "rwkv7", "arwkv7_gated", "arwkv7_plain", "kimi_linear", "qwen35")),
    *(f"gguf_llama_wide{encoding}" for encoding in ("", "_q4_0", "_q4_k", "_q6_k", "_q8_0")),
]


def on_each_backend(jobs: Sequence[str]) -> list[tuple[str, str]]:
    """Every job runs on CUDA, and on one of the Vulkan stand-ins in turn."""
    if REAL:
        return [(REAL, job) for job in jobs]
    vulkans = itertools.cycle(name for name, gpu in STAND_INS.items() if gpu.device == "vulkan")
    return [(name, job) for job in jobs for name in ("cuda", next(vulkans))]


def assert_succeeds(program: Treadle, *command: object) -> None:
    environment = {**os.environ, **program.environment}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr


# At f32 the optional features are not used.
TABLES = [("cuda", F32), ("cuda", ()), ("vulkan8", ()), ("baseline4", ()), ("baseline8", F32)]


@pytest.mark.parametrize(("name", "precision"), [(REAL, F32), (REAL, ())] if REAL else TABLES, ids="".join)
def test_the_table(treadle: Treadle, name: str, precision: tuple[str, ...]) -> None:
    assert_succeeds(GPUS[name].program(treadle), treadle.path, "selftest", "--device", GPUS[name].device, *precision)


@pytest.mark.parametrize("name", [REAL] if REAL else ["cuda", "vulkan8", "baseline4"])
def test_random_graphs_and_copies(treadle: Treadle, name: str) -> None:
    program = GPUS[name].program(treadle, TREADLE_TEST_DEVICE=GPUS[name].device)
    assert_succeeds(program, treadle.path.with_name("gpu_test"), "--gtest_filter=EveryGpu.*")


@pytest.mark.parametrize(("name", "fixture"), on_each_backend(FIXTURES))
def test_conformance(treadle: Treadle, shared: SharedPath, name: str, fixture: str) -> None:
    command = (sys.executable, shared("checks/conformance.py"), fixture, "--treadle", treadle.path)
    assert_succeeds(GPUS[name].program(treadle), *command, "--device", GPUS[name].device)


def test_every_architecture_is_listed(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    message = treadle.error("train", "--arch", "?", "--data", tales, "-o", tmp_path / "run")
    assert sorted(re.findall(r"\w+", message.split("there is")[1])) == sorted(ARCHITECTURES)


@pytest.mark.parametrize(("name", "architecture"), on_each_backend(ARCHITECTURES))
def test_training_and_generation_follow_the_cpu(
    treadle: Treadle, tales: Path, tmp_path: Path, name: str, architecture: str
) -> None:
    program, on_gpu, on_cpu = GPUS[name].program(treadle), ("--device", GPUS[name].device), ("--device", "cpu", "-t", 1)
    data = tmp_path / "data.txt"
    data.write_text(tales.read_text()[:3000])
    optimizer = ("adamw", "muon", "sgd")[ARCHITECTURES.index(architecture) % 3]

    def losses(run: str, *flags: object) -> list[float]:
        result = program.json(
            *("train", "--arch", architecture, "--data", data, "--tokenizer", "bytes", "--size", "40k", "--steps", 8),
            *("--seq-len", 40, "--batch-size", 2, "--optimizer", optimizer, "-o", tmp_path / run, *flags),
        )
        return [*column(tmp_path / run, "loss"), result["val_loss"]]

    expected = losses("cpu", *on_cpu, *F32)
    assert expected[-1] < 0.95 * expected[0]  # Or a device that learned nothing would pass.
    assert losses("f32", *on_gpu, *F32) == pytest.approx(expected, abs=1e-3)
    assert losses("default", *on_gpu) == pytest.approx(expected, rel=0.01)

    # So young a model would repeat one letter without the penalty.
    greedy = ("run", "-m", tmp_path / "cpu", "-p", "Once upon a time", "-n", 12, "--temp", 0, "--presence-penalty", 9)
    assert program.run(*greedy, *on_gpu, *F32) == program.run(*greedy, *on_cpu, *F32)
