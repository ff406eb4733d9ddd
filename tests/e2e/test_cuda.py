"""CUDA's errors and its splits as a user meets them, on the harness."""

import subprocess
import tarfile
from pathlib import Path

import pytest
from conftest import ROOT, Treadle
from gpus import STAND_INS
from runs import SMALL, column

HARNESS = STAND_INS["cuda"]
ONE_CASE = ("selftest", "--filter", "rms_norm/1x7")


def harness(treadle: Treadle, **settings: object) -> Treadle:
    return HARNESS.program(treadle, **{f"CUDA_HARNESS_{name.upper()}": value for name, value in settings.items()})


def test_a_missing_driver_is_explained(treadle: Treadle, tmp_path: Path) -> None:
    (tmp_path / "libcuda.so.1").touch()  # It hides any that the system has.
    assert "driver is not installed" in HARNESS.program(treadle, LD_LIBRARY_PATH=tmp_path).error(
        *ONE_CASE, "--device", "cuda"
    )


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("version", 11080, "update the driver"),
        ("devices", 0, "sees no GPU"),
        ("capability", 75, "try --device vulkan"),
        ("fault", "rms_norm", "CUDA_ERROR_LAUNCH_FAILED"),
        ("fail", "cuGraphLaunch", "failed to start a graph"),
    ],
)
def test_a_failure_is_explained(treadle: Treadle, setting: str, value: object, message: str) -> None:
    assert message in harness(treadle, **{setting: value}).error(*ONE_CASE, "--device", "cuda")


def test_too_little_memory_is_an_error(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    flags = ("--data", tales, *SMALL, "-o", tmp_path / "run", "--device", "cuda", "--gpu-layers", 99)
    assert "memory" in harness(treadle, memory=100_000).error("train", *flags)


def test_auto_trusts_only_a_gpu_that_agrees_with_the_cpu(treadle: Treadle, tmp_path: Path) -> None:
    def chosen(**settings: object) -> tuple[bool, str]:
        program = harness(treadle, **settings)
        program = Treadle(program.path, {**program.environment, "XDG_CACHE_HOME": str(tmp_path)})
        done = program.attempt(*ONE_CASE, "--device", "auto", "--json")
        return "cuda:0" in done.stdout, done.stderr

    used, remarks = chosen(skip="rope")
    assert not used
    assert "differs from the CPU" in remarks
    used, remarks = chosen(fail="cublasLtMatmul")
    assert not used
    assert "cuBLASLt failed" in remarks
    used, remarks = chosen()
    assert used
    assert "Checking cuda:0" in remarks
    assert chosen() == (True, "")


@pytest.mark.parametrize("split", [("--device", "cuda:0,cuda:1"), ("--device", "cuda", "--gpu-layers", 1)], ids=str)
def test_a_split_trains_as_the_cpu_does(
    treadle: Treadle, tales: Path, tmp_path: Path, split: tuple[object, ...]
) -> None:
    data = tmp_path / "data.txt"
    data.write_text(tales.read_text()[:3000])
    flags = ("--data", data, *SMALL, "--steps", 4, "--precision", "f32")
    treadle.run("train", *flags, "-o", tmp_path / "cpu")
    done = harness(treadle, devices=2).attempt("train", *flags, "-o", tmp_path / "split", *split)
    assert done.returncode == 0, done.stderr
    assert column(tmp_path / "split", "loss") == pytest.approx(column(tmp_path / "cpu", "loss"), abs=1e-4)


def test_the_bundle_runs_from_anywhere(treadle: Treadle, tmp_path: Path) -> None:
    environment = harness(treadle).environment
    subprocess.run([ROOT / "scripts/bundle", "--no-build", tmp_path / "bundle.tar.gz"], check=True)
    with tarfile.open(tmp_path / "bundle.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    check = Treadle(tmp_path / "treadle-cuda/check_gpu", environment)
    assert "passed   selftest in bf16" in check.run("--tiny")
