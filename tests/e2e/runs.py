"""Small training runs, and what they leave."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from conftest import Treadle

SMALL = ("--tokenizer", "bytes", "--size", "40k", "--seq-len", 48, "--batch-size", 4)


def metrics(run: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def column(run: Path, key: str) -> list[Any]:
    return [line[key] for line in metrics(run)]


def weights(run: Path) -> bytes:
    return (run / "model.safetensors").read_bytes()


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start(
    treadle: Treadle, *arguments: object, until: Callable[[], bool], stderr: int = subprocess.DEVNULL
) -> subprocess.Popen[str]:
    """Returns the process, still running, once `until` holds."""
    process = subprocess.Popen(
        treadle.command(*arguments),
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        env={**os.environ, **treadle.environment},
    )
    deadline = time.monotonic() + 120
    while not until():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise AssertionError(f"it ended with {process.wait()} before the awaited moment")
        time.sleep(0.001)
    return process


def has_steps(run: Path, count: int) -> Callable[[], bool]:
    log = run / "metrics.jsonl"
    return lambda: log.exists() and log.read_bytes().count(b"\n") >= count
