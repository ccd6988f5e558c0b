"""Prints each lower bound in pyproject.toml as an exact requirement, for the extras named."""

import sys
import tomllib
from pathlib import Path


def lowest(requirement: str) -> str:
    if ">=" not in requirement:
        sys.exit(f"{requirement} has no lower bound")
    return requirement.replace(">=", "==")


def main(extras: list[str]) -> None:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    optional = [entry for extra in extras for entry in project["optional-dependencies"][extra]]
    print(*map(lowest, project["dependencies"] + optional), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
