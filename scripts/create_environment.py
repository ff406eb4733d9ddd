"""Creates a conda environment on a machine that has no conda tool, with py-rattler."""

import argparse
import asyncio
import sys
from pathlib import Path

import rattler
import yaml


async def create(file: Path, prefix: Path) -> None:
    environment = yaml.safe_load(file.read_text())
    channels = [channel for channel in environment["channels"] if channel != "nodefaults"]
    records = await rattler.solve(
        channels, environment["dependencies"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="an environment.yml")
    parser.add_argument("prefix", type=Path, help="the folder to install into")
    arguments = parser.parse_args()
    asyncio.run(create(arguments.file, arguments.prefix))


if __name__ == "__main__":
    main()
