"""Reads the declarations in GPU kernels and writes what their compilers and the host need.

For each NAME.kernel it writes a wrapper, NAME.comp in GLSL or NAME.cu in C++, which numbers the declarations and then
includes the kernel unchanged. signatures.inc lists them all for the host. docs/kernels.md describes the dialect.
"""

import argparse
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

DECLARATION = re.compile(r"^(INPUTS?|OUTPUTS?|PARAMETER|TABLE|FOLDED|OPTION|SHARED|NEEDS|SKIP)\((.*?)\)\s*(?://.*)?$")
INCLUDE = re.compile(r'^#include "(\w+\.inc)"')
SCALAR_KINDS = {"int": "kInt", "uint": "kInt", "bool": "kInt", "float": "kFloat"}


@dataclass(frozen=True)
class Slot:
    """An argument: `count` buffers of two words each, or `count` numbers of one."""

    name: str
    kind: str
    count: int = 1

    @property
    def is_buffer(self) -> bool:
        return self.kind in ("kInput", "kOutput")


class Kernel:
    def __init__(self, path: Path, folders: list[Path]) -> None:
        self.name = path.stem
        self.slots: list[Slot] = []
        self.options: dict[str, list[int]] = {}
        self.shared: list[str] = []
        self.needs: list[str] = []
        self.skipped: list[dict[str, int]] = []
        for line in lines_of(path, folders, set()):
            if found := DECLARATION.match(line):
                self.declare(found[1], [field.strip() for field in found[2].split(",")])
        self.slots.sort(key=lambda slot: not slot.is_buffer)  # Addresses come first, so they are aligned.

    def declare(self, macro: str, fields: list[str]) -> None:
        if macro in ("INPUT", "OUTPUT", "INPUTS", "OUTPUTS"):
            kind = "kInput" if macro.startswith("IN") else "kOutput"
            self.slots.append(Slot(fields[1], kind, int(fields[2]) if macro.endswith("S") else 1))
        elif macro == "PARAMETER":
            self.slots.append(Slot(fields[1], SCALAR_KINDS[fields[0]]))
        elif macro in ("TABLE", "FOLDED"):
            self.slots.append(Slot(fields[0], "k" + macro.capitalize(), int(fields[1])))
        elif macro == "OPTION":
            self.options[fields[0]] = [int(value) for value in fields[1].split("|")]
        elif macro == "SKIP":
            pairs = (condition.split("==") for condition in fields[0].split("&&"))
            self.skipped.append({name.strip(): int(value) for name, value in pairs})
        elif macro == "SHARED":
            self.shared.append(fields[1])
        else:
            self.needs.append(fields[0])

    def words(self) -> Iterator[tuple[Slot, int]]:
        """Each slot and its first word."""
        sizes = (slot.count * (2 if slot.is_buffer else 1) for slot in self.slots)
        return zip(self.slots, itertools.accumulate(sizes, initial=0), strict=False)

    def word_count(self) -> int:
        return sum(slot.count * (2 if slot.is_buffer else 1) for slot in self.slots)

    def variants(self) -> Iterator[tuple[int, ...]]:
        for values in itertools.product(*self.options.values()):
            chosen = dict(zip(self.options, values, strict=True))
            if not any(skip.items() <= chosen.items() for skip in self.skipped):
                yield values


def lines_of(path: Path, folders: list[Path], seen: set[str]) -> Iterator[str]:
    """With each included part in its place, once."""
    for line in path.read_text().splitlines():
        included = INCLUDE.match(line)
        if not included:
            yield line
        elif included[1] not in seen:
            seen.add(included[1])
            places = [folder / included[1] for folder in folders if (folder / included[1]).exists()]
            if len(places) != 1:
                raise SystemExit(f"{path}: found {included[1]} in {len(places)} folders")
            yield from lines_of(places[0], folders, seen)


def glsl_wrapper(kernel: Kernel) -> list[str]:
    """Specialisation constants are the driver's own, then from 16 on the options, then the folded words."""
    lines = ["#version 460", *(f"#define NEEDS_{need}" for need in kernel.needs), '#include "dialect.glsl"']
    ids = itertools.count(16)
    for name, values in kernel.options.items():
        lines.append(f"layout(constant_id = {next(ids)}) const int {name} = {values[0]};")
    for slot, word in kernel.words():
        lines.append(f"const int slot_{slot.name} = {word};")
        if slot.kind == "kFolded":
            names = [f"folded_{slot.name}_{index}" for index in range(slot.count)]
            lines += [f"layout(constant_id = {next(ids)}) const uint {name} = 0;" for name in names]
            lines.append(f"uint folded_{slot.name}[] = uint[]({', '.join(names)});")
    return [*lines, f'#include "{kernel.name}.kernel"', "ENTRY_POINT"]


def cpp_wrapper(kernel: Kernel) -> list[str]:
    """The kernel becomes the body of a struct. Each variant's entry point is its name followed by its options."""
    parameters = ", ".join(["int kWords", *(f"int {name}" for name in kernel.options)])
    lines = ['#include "dialect.h"', "namespace treadle::dialect {", "namespace {", f"template <{parameters}>"]
    lines.append(f"struct {kernel.name}_body : Thread {{  // NOLINT(readability-identifier-naming)")
    lines += [f"static constexpr int slot_{slot.name} = {word};" for slot, word in kernel.words()]
    lines.append(f'#include "{kernel.name}.kernel"')
    end = "0"
    for name in kernel.shared:
        lines.append(f"static constexpr int offset_{name} = {end};")
        end = f"offset_{name} + shared_room(bytes_{name})"
    lines += [f"static constexpr int kSharedBytes = {end};", "};", "}"]
    for values in kernel.variants():
        arguments = ", ".join(map(str, [max(1, kernel.word_count()), *values]))
        symbol = "_".join(["treadle", kernel.name, *map(str, values)])
        lines.append(f"ENTRY_POINT({symbol}, {max(1, kernel.word_count())}, {kernel.name}_body<{arguments}>)")
    return [*lines, "}"]


def signature(kernel: Kernel) -> str:
    slots = ", ".join(f'{{"{slot.name}", Slot::{slot.kind}, {word}, {slot.count}}}' for slot, word in kernel.words())
    options = ", ".join(f'"{name}"' for name in kernel.options)
    variants = ", ".join("{" + ", ".join(map(str, values)) + "}" for values in kernel.variants())
    needs = ", ".join(f'"{need}"' for need in kernel.needs)
    fields = f"{{{slots}}}, {kernel.word_count()}, {{{options}}}, {{{variants or '{}'}}}, {{{needs}}}"
    return f'Signature{{"{kernel.name}", {fields}}},'


def write_if_changed(path: Path, lines: list[str]) -> None:
    text = "\n".join(lines) + "\n"
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=["glsl", "cpp"])
    parser.add_argument("output", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()

    paths = [path for folder in arguments.folders for path in sorted(folder.glob("*.kernel"))]
    kernels = [Kernel(path, arguments.folders) for path in paths]
    wrapper, suffix = (glsl_wrapper, "comp") if arguments.language == "glsl" else (cpp_wrapper, "cu")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for kernel in kernels:
        write_if_changed(arguments.output / f"{kernel.name}.{suffix}", wrapper(kernel))
    write_if_changed(arguments.output / "signatures.inc", [signature(kernel) for kernel in kernels])
    print(*(kernel.name for kernel in kernels), sep=";", end="")


if __name__ == "__main__":
    main()
