"""What the end-to-end tests share: the program, and outside test data that may be absent."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
SharedPath = Callable[[str], Path]

# No test may reach the real Hub. Those of downloading set up an environment of their own.
os.environ["HF_HUB_OFFLINE"] = "1"
# Nor may one use the developer's GPU, unless it names a device.
os.environ["TREADLE_DEVICE"] = "cpu"


@dataclass(frozen=True)
class Treadle:
    path: Path
    environment: Mapping[str, str] = field(default_factory=dict)  # Added to this process's.

    def command(self, *arguments: object) -> list[str]:
        return [str(self.path), *map(str, arguments)]

    def attempt(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs it, whatever comes of that. `options` go to subprocess.run."""
        defaults: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300}
        defaults["env"] = {**os.environ, **self.environment}
        return subprocess.run(self.command(*arguments), encoding="utf-8", **(defaults | options))

    def run(self, *arguments: object) -> str:
        """The standard output of a run that must succeed."""
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments: object) -> Any:
        return json.loads(self.run(*arguments, "--json"))

    def error(self, *arguments: object, **options: Any) -> str:
        """The one message of a run that must fail."""
        done = self.attempt(*arguments, **options)
        assert done.returncode in (1, 2), (done.returncode, done.stderr)
        messages = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
        assert len(messages) == 1, done.stderr
        return messages[0]


@pytest.fixture(scope="session")
def treadle() -> Treadle:
    return Treadle(Path(os.environ.get("TREADLE", ROOT / "build/bin/treadle")).resolve())


@pytest.fixture(scope="session")
def shared() -> SharedPath:
    """Finds a file in the folder named "shared" beside the checkout, or skips the test."""

    def find(name: str) -> Path:
        path = ROOT.parent / "shared" / name
        if not path.exists():
            pytest.skip(f"{path} is absent")
        return path

    return find


@pytest.fixture(scope="session")
def tales(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """About 200 kB of the generated tales, which are documents of some hundred bytes."""
    path = tmp_path_factory.mktemp("tales") / "tales.txt"
    subprocess.run([sys.executable, ROOT / "examples/tales/generate.py", path], check=True)
    path.write_text(path.read_text()[:200_000])
    return path
