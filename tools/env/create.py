"""Makes a conda environment from an environment.yml, on machines with no conda of any kind."""

import argparse
import asyncio
from pathlib import Path

import rattler
import yaml


async def create(file: Path, prefix: Path) -> None:
    environment = yaml.safe_load(file.read_text())
    records = await rattler.solve(
        environment["channels"], environment["dependencies"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("prefix", type=Path)
    args = parser.parse_args()
    asyncio.run(create(args.file, args.prefix))
