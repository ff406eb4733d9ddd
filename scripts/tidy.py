"""Runs clang-tidy on the sources that a build compiles. Each header is checked through the sources that include it.

Parsing takes seconds for each file, so a pass is remembered in the user's cache folder, under a hash of all that it
depends on. The checkout's own path is left out, so that clones share the cache.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "treadle" / "tidy"
INCLUDE = re.compile(r'^\s*#\s*include "(.+?)"', re.MULTILINE)


@functools.cache
def text_of(path: Path) -> str:
    return path.read_text()


def output_of(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def with_included(source: Path, folders: list[Path]) -> set[Path]:
    """Every file that a quoted #include may mean, whatever #if is around it."""
    found, pending = set(), [source]
    while pending:
        path = pending.pop()
        if path not in found and path.is_file():
            found.add(path)
            names = INCLUDE.findall(text_of(path))
            pending += [(folder / name).resolve() for name in names for folder in (path.parent, *folders)]
    return found


@dataclass(frozen=True)
class Tidy:
    build: Path
    deps: Path

    @functools.cached_property
    def command(self) -> list[str]:
        """Clang must read the system headers that gcc reads."""
        gcc = self.deps / "bin/g++"
        return [
            *("clang-tidy", "-p", str(self.build), "--quiet"),
            f"--extra-arg=--gcc-install-dir={Path(output_of(gcc, '-print-libgcc-file-name')).parent}",
            f"--extra-arg=--sysroot={output_of(gcc, '-print-sysroot')}",
            f"--extra-arg=-isystem{self.deps}/include",
        ]

    @functools.cached_property
    def setting(self) -> list[str]:
        """What every result depends on. The packages' names, which have their versions, stand for their headers."""
        packages = sorted(path.name for path in self.deps.glob("conda-meta/*.json"))
        version = output_of("clang-tidy", "--version").splitlines()[:2]
        return [*version, *packages, *map(text_of, [ROOT / ".clang-tidy", *sorted(ROOT.glob("tests/*/.clang-tidy"))])]

    def digest(self, texts: Iterable[str]) -> str:
        joined = "\0".join(texts).replace(str(self.deps), "").replace(str(ROOT), "")
        return hashlib.sha256(joined.encode()).hexdigest()

    def passes(self, source: Path, compilation: str) -> bool:
        # A .cu file wraps a kernel for the CUDA harness. Kernels are GLSL too, which has no loop over a range.
        command = [*self.command, *(["--checks=-modernize-loop-convert"] if source.suffix == ".cu" else [])]
        words = shlex.split(compilation)
        files = with_included(source, [Path(word[2:]) for word in words if word.startswith("-I")])
        mark = PASSES / self.digest([*self.setting, *command, *words, *map(text_of, sorted(files))])
        if mark.exists():
            return True
        done = subprocess.run([*command, source], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout + done.stderr, end="", flush=True)
            return False
        mark.touch()
        return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("deps", type=Path, help="the environment with the compiler and the libraries")
    parser.add_argument("sources", type=Path, nargs="*", help="default: all")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_intermixed_args()

    entries = json.loads((arguments.build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    tidy = Tidy(arguments.build.resolve(), arguments.deps.resolve())
    # Of the generated files, only the kernels' wrappers lead to our own code.
    ours = [source for source in commands if source.suffix == ".cu" or not source.is_relative_to(tidy.build)]
    sources = [source.resolve() for source in arguments.sources] or ours
    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda source: tidy.passes(source, commands[source]), sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
