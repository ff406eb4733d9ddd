"""Interruptions, full disks, divergence and bad input: nothing that was saved is lost."""

import os
import random
import re
import resource
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from conftest import Treadle
from runs import SMALL, column, contents, has_steps, metrics, start, weights


def limit(kind: int, amount: int) -> Callable[[], None]:
    return lambda: resource.setrlimit(kind, (amount, amount))


@pytest.mark.parametrize("optimizer", ["adamw", "muon", "sgd"])
def test_twenty_steps_equal_seven_and_thirteen(treadle: Treadle, tales: Path, tmp_path: Path, optimizer: str) -> None:
    data = tmp_path / "short.txt"
    data.write_text(tales.read_text()[:2000])
    flags = ("--data", data, *SMALL, "--steps", 20, "--optimizer", optimizer, "--seed", 3)
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    treadle.run("train", *flags, "-o", whole)
    assert treadle.json("train", *flags, "-o", parts, "--stop-after", 7)["status"] == "stopped"
    assert treadle.json("train", "--resume", parts, "--threads", 3)["steps"] == 20
    assert column(whole, "epoch")[7] < column(whole, "epoch")[-1]
    assert column(parts, "loss") == column(whole, "loss")
    assert weights(parts) == weights(whole)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves(treadle: Treadle, tales: Path, tmp_path: Path, number: int) -> None:
    run = tmp_path / "run"
    process = start(treadle, "train", "--data", tales, *SMALL, "--time", "1h", "-o", run, until=has_steps(run, 3))
    assert "another process" in treadle.error("train", "--data", tales, *SMALL, "-o", run, "--force")
    process.send_signal(number)
    assert "--resume" in process.communicate()[0]
    assert process.returncode == 128 + number
    steps = len(column(run, "step"))
    assert treadle.json("train", "--resume", run, "--stop-after", steps + 2)["steps"] == steps + 2
    assert column(run, "step") == list(range(1, steps + 3))


def test_kills_at_any_moment_lose_nothing_that_was_saved(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    flags = ("--data", tales, *SMALL, "--steps", 100_000, "--save-every", 1)
    run = tmp_path / "killed"
    treadle.run("train", *flags, "-o", run, "--stop-after", 1)
    moments = random.Random(0)
    for _ in range(12):
        steps = (run / "metrics.jsonl").read_bytes().count(b"\n")
        process = start(treadle, "train", "--resume", run, until=has_steps(run, steps + 2))
        time.sleep(moments.uniform(0, 0.02))
        process.kill()
        process.communicate()
        treadle.run("inspect", "-m", run)
    last = (run / "metrics.jsonl").read_bytes().count(b"\n") + 1
    treadle.run("train", "--resume", run, "--stop-after", last)
    treadle.run("train", *flags[:-2], "-o", tmp_path / "whole", "--stop-after", last)
    assert weights(run) == weights(tmp_path / "whole")
    assert column(run, "loss") == column(tmp_path / "whole", "loss")


def test_a_full_disk_keeps_the_last_checkpoint(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    data, run = tmp_path / "short.txt", tmp_path / "run"
    data.write_text(tales.read_text()[:5000])
    treadle.run("train", "--data", data, *SMALL, "--steps", 9, "--stop-after", 3, "-o", run)
    saved = contents(run / "checkpoint"), weights(run)
    assert "state.safetensors" in treadle.error(
        "train", "--resume", run, preexec_fn=limit(resource.RLIMIT_FSIZE, 100_000)
    )
    assert (contents(run / "checkpoint"), weights(run)) == saved
    assert treadle.json("train", "--resume", run)["steps"] == 9
    assert column(run, "step") == list(range(1, 10))


@pytest.mark.parametrize(
    ("arch", "rate", "steps"),
    [("llama", 1e30, 30), ("llama", 1e3, 30), ("llama", 1e30, 4), ("llama", 1e12, 4), ("gpt2", 1e12, 4)],
)
def test_divergence_is_a_failure_that_keeps_the_last_good_checkpoint(
    treadle: Treadle, tales: Path, tmp_path: Path, arch: str, rate: float, steps: int
) -> None:
    run = tmp_path / "run"
    treadle.run("train", "--data", tales, *SMALL, "--arch", arch, "--steps", steps, "--stop-after", 3, "-o", run)
    saved = contents(run / "checkpoint"), weights(run)
    assert re.search(r"diverged at step \d+", treadle.error("train", "--resume", run, "--lr", rate, "--save-every", 1))
    assert (contents(run / "checkpoint"), weights(run)) == saved


@pytest.mark.parametrize(
    "shape",
    [
        ("--size", "400k", "--batch-size", 16),
        ("--size", "12M", "--batch-size", 2),
        *(("--arch", arch, "--size", "2M", "--batch-size", 8) for arch in ("rwkv7", "kda", "qwen3_moe")),
    ],
)
def test_the_printed_memory_is_within_15_percent(
    treadle: Treadle, tales: Path, tmp_path: Path, shape: tuple[object, ...]
) -> None:
    command = treadle.command("train", "--data", tales, "-o", tmp_path / "run", "--seq-len", 256, "--steps", 2, *shape)
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        peak = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *(1024 * int(size) for size in re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.002)
    assert process.returncode == 0
    printed = re.search(r"([\d.]+) MB needed", (tmp_path / "log").read_text())
    assert printed
    assert float(printed[1]) * 1e6 == pytest.approx(peak, rel=0.15)


def test_short_memory_recomputes_and_too_little_is_refused_at_once(
    treadle: Treadle, tales: Path, tmp_path: Path
) -> None:
    flags = ("train", "--data", tales, "--tokenizer", "bytes", "--size", "3M", "--seq-len", 256, "--steps", 1, "-t", 2)
    small = limit(resource.RLIMIT_DATA, 400_000_000)
    done = treadle.attempt(*flags, "--batch-size", 32, "-o", tmp_path / "fits", preexec_fn=small)
    assert done.returncode == 0, done.stderr
    assert "recomputed" in done.stderr
    assert "--accumulate" in treadle.error(*flags, "--batch-size", 512, "-o", tmp_path / "no", preexec_fn=small)
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize(
    ("data", "flags", "message"),
    [
        (None, (), "data.txt"),
        (b"", (), "empty"),
        (b"caf\xe9 au lait\n" * 9, (), "UTF-8"),
        (b"text " * 99, ("--size", "900B"), "memory"),
        (b"text " * 99, ("--size", "big"), "--size"),
        (b"text " * 99, ("--arch", "unknown"), "unknown"),
        (b"text " * 99, ("--steps", 1, "--time", "1s"), "only one"),
        (b"text " * 99, ("--optimizer", "lion"), "adamw"),
        (b"text " * 99, ("--batch-size", 2**31 - 1, "--seq-len", 2**20), "--batch-size"),
        (b"text " * 99, ("--valid", "absent.txt"), "absent.txt"),
        (b"text " * 99, ("--device", "cuda"), "cuda"),
    ],
)
def test_bad_input_leaves_an_earlier_run_whole_even_with_force(
    treadle: Treadle, tales: Path, tmp_path: Path, data: bytes | None, flags: tuple[object, ...], message: str
) -> None:
    run = tmp_path / "run"
    treadle.run("train", "--data", tales, *SMALL, "--steps", 1, "-o", run)
    before = contents(run)
    if data is not None:
        (tmp_path / "data.txt").write_bytes(data)
    assert message in treadle.error("train", "--data", tmp_path / "data.txt", "-o", run, "--force", *flags)
    assert contents(run) == before


def test_a_run_is_overwritten_only_with_force_which_spares_other_files(
    treadle: Treadle, tales: Path, tmp_path: Path
) -> None:
    run = tmp_path / "run"
    treadle.run("train", "--data", tales, *SMALL, "--steps", 3, "-o", run)
    (run / "notes.txt").write_text("mine")
    assert "--force" in treadle.error("train", "--data", tales, *SMALL, "-o", run)
    treadle.run("train", "--data", tales, "--vocab-size", 300, "--steps", 2, "-o", run, "--force")
    assert column(run, "step") == [1, 2]
    assert (run / "notes.txt").read_text() == "mine"
    assert treadle.json("train", "--resume", run, "--steps", 4)["steps"] == 4


def test_resuming_refuses_other_data_other_settings_and_damage(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    data, run = tmp_path / "data.txt", tmp_path / "run"
    data.write_text(tales.read_text()[:5000])
    treadle.run("train", "--data", data, *SMALL, "--steps", 9, "--stop-after", 2, "-o", run)
    assert "--seq-len" in treadle.error("train", "--resume", run, "--seq-len", 16)
    assert "longer" in treadle.error("train", "--resume", run, "--steps", 2)
    assert "nothing to resume" in treadle.error("train", "--resume", tmp_path / "absent")
    moved = data.rename(tmp_path / "moved.txt")
    data.write_text(tales.read_text()[:5001])
    assert "not the data" in treadle.error("train", "--resume", run)
    assert treadle.json("train", "--resume", run, "--data", moved)["steps"] == 9
    os.truncate(run / "checkpoint/state.safetensors", 5000)
    assert "state.safetensors" in treadle.error("train", "--resume", run)


def test_a_forced_run_that_fails_before_saving_leaves_the_earlier_one(
    treadle: Treadle, tales: Path, tmp_path: Path
) -> None:
    flags = ("train", "--data", tales, *SMALL, "--steps", 30, "-o", tmp_path / "run")
    treadle.run(*flags)
    before = contents(tmp_path / "run")
    assert "diverged" in treadle.error(*flags, "--force", "--lr", 1e4)
    assert contents(tmp_path / "run") == before


def test_an_interrupt_in_the_last_validation_loses_nothing(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    run = tmp_path / "run"
    flags = ("--data", tales, "--valid", *[tales] * 4, *SMALL, "--steps", 2, "-o", run)
    process = start(treadle, "train", *flags, until=(run / "report.html").exists)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert "val_loss" not in metrics(run)[-1]
    result = treadle.json("train", "--resume", run)
    assert (result["status"], result["steps"], result["val_loss"]) == ("finished", 2, metrics(run)[-1]["val_loss"])
    assert column(run, "step") == [1, 2]
