"""Vulkan's errors as a user meets them, and what lets the baseline shaders run on Apple's GPUs."""

import re
import shutil
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import Treadle
from gpus import STAND_INS
from runs import SMALL, column, has_steps, start

CARD = STAND_INS["baseline4"]
OP_CAPABILITY, OP_DECORATE, BINDING = 17, 71, 33
BASELINE_CAPABILITIES = {
    1: "Shader",
    61: "GroupNonUniform",
    63: "GroupNonUniformArithmetic",
    65: "GroupNonUniformShuffle",
    4466: "SignedZeroInfNanPreserve",
    5347: "PhysicalStorageBufferAddresses",
}


@pytest.fixture(scope="module")
def baseline_shaders(treadle: Treadle) -> dict[str, list[int]]:
    """The words of each kernel that needs no feature. tests/gpu checks their shared memory."""
    folder = treadle.path.parents[1] / "src/backends/vulkan/shaders"
    if not folder.exists():
        pytest.skip("Vulkan was not built")
    names = re.findall(r'^Signature\{"(\w+)".*, \{\}\},$', (folder / "signatures.inc").read_text(), re.MULTILINE)
    assert "rms_norm" in names
    texts = {name: (folder / f"{name}.words").read_text() for name in names}
    return {name: [int(word, 16) for word in text.split(",")] for name, text in texts.items()}


def instructions(words: list[int]) -> Iterator[tuple[int, list[int]]]:
    at = 5
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        yield opcode, words[at + 1 : at + length]
        at += length


def test_baseline_shaders_need_only_what_moltenvk_has(baseline_shaders: dict[str, list[int]]) -> None:
    for name, words in baseline_shaders.items():
        capabilities = {operands[0] for opcode, operands in instructions(words) if opcode == OP_CAPABILITY}
        assert {1} <= capabilities <= BASELINE_CAPABILITIES.keys(), name
        # Metal binds at most 31 buffers. These bind only their push constants, and reach the rest by address.
        assert not any(opcode == OP_DECORATE and operands[1] == BINDING for opcode, operands in instructions(words))


@pytest.mark.skipif(not shutil.which("spirv-cross"), reason="spirv-cross is absent")
def test_baseline_shaders_translate_to_metal(baseline_shaders: dict[str, list[int]], tmp_path: Path) -> None:
    for name, words in baseline_shaders.items():
        path = tmp_path / f"{name}.spv"
        path.write_bytes(struct.pack(f"{len(words)}I", *words))
        done = subprocess.run(["spirv-cross", path, "--msl", "--msl-version", "30000"], capture_output=True, text=True)
        assert done.returncode == 0, (name, done.stderr)
        assert done.stdout.count("[[buffer(") <= 31, name


def test_no_loader_and_no_driver_are_explained(treadle: Treadle, tmp_path: Path) -> None:
    (tmp_path / "libvulkan.so.1").touch()  # It hides any that the system has.
    command = ("selftest", "--device", "vulkan")
    assert "needs libvulkan.so.1" in CARD.program(treadle, LD_LIBRARY_PATH=tmp_path).error(*command)
    assert "no driver" in CARD.program(treadle, VK_DRIVER_FILES=tmp_path).error(*command)


def test_auto_never_picks_a_software_driver(treadle: Treadle) -> None:
    assert STAND_INS["vulkan8"].program(treadle).json("selftest", "--filter", "rms_norm/1x7")["device"] == "cpu"


@pytest.mark.parametrize("limit", ["PRETEND_BUDGET", "PRETEND_MEMORY"])
def test_too_little_memory_is_an_error(treadle: Treadle, tales: Path, tmp_path: Path, limit: str) -> None:
    flags = ("--data", tales, *SMALL, "-o", tmp_path / "run", "--device", "vulkan", "--gpu-layers", 99)
    assert "memory" in CARD.program(treadle, **{limit: 100_000}).error("train", *flags)


def test_a_lost_device_leaves_the_last_checkpoint(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    run, sign = tmp_path / "run", tmp_path / "lost"
    flags = ("--data", tales, *SMALL, "--arch", "mlp", "--optimizer", "adamw", "--steps", 10_000, "--save-every", 2)
    process = start(
        CARD.program(treadle, PRETEND_LOST_ONCE=sign),
        *("train", *flags, "-o", run, "--device", "vulkan"),
        until=has_steps(run, 3),
        stderr=subprocess.PIPE,
    )
    sign.touch()
    assert "error: vulkan:0 was lost" in process.communicate()[1]
    assert process.returncode == 1
    losses = column(run, "loss")
    CARD.program(treadle).run("train", "--resume", run, "--stop-after", len(losses) + 1, "--device", "vulkan")
    assert column(run, "loss")[:-1] == losses


def test_the_driver(treadle: Treadle) -> None:
    """Among these, one proves that the validation layer is loaded, and that its messages fail a test."""
    program = STAND_INS["vulkan8"].program(treadle, TREADLE_TEST_DEVICE="vulkan")
    report = Treadle(treadle.path.with_name("gpu_test"), program.environment).attempt("--gtest_filter=-EveryGpu.*")
    assert report.returncode == 0, report.stdout + report.stderr
    assert "OK ] Lavapipe.AValidationMessageEndsTheProcess" in report.stdout
