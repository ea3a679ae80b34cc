#!/usr/bin/env python3
"""Prints upstream's commits to agents that have a recipe, in the fixed random order in which fixes are drawn.

Whoever extends a set reads on from its last commit, and leaves out only what is no fix of behaviour.
"""
import argparse
import hashlib
import subprocess
import tomllib
from pathlib import Path

RECIPES = Path(__file__).resolve().parents[2] / "conformance/recipes"
FIRST_DIGITS = {"study": "0123", "validation": "4567"}
# The recipes are for today's software, for which older agents were not written.
SINCE = "2015-01-01"


def agents_with_a_recipe() -> set[str]:
    names = set()
    for file in RECIPES.glob("*.toml"):
        for recipe in tomllib.loads(file.read_text())["agent"]:
            _, provider, name = recipe["agent"].split(":")
            if provider == "heartbeat" and "lacks" not in recipe:
                names.add(name)
    return names


def candidates(clone: Path, first_digits: str) -> list[tuple[str, str, str]]:
    """The hash, the agent and the subject of each commit that changes one such agent."""
    command = ["git", "-C", clone, "log", "--no-merges", f"--since={SINCE}", "--format=%x00%H %s", "--name-only", "--", "heartbeat"]
    log = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout
    runnable = agents_with_a_recipe()
    found = []
    for entry in log.split("\0")[1:]:
        heading, *files = entry.splitlines()
        commit, subject = heading.split(" ", 1)
        agents = runnable & {Path(file).name.removesuffix(".in") for file in files}
        if commit[0] in first_digits and len(agents) == 1:
            found.append((commit, agents.pop(), subject))
    return sorted(found, key=lambda candidate: hashlib.sha256(candidate[0].encode()).digest())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a clone of ClusterLabs/resource-agents")
    parser.add_argument("set", choices=FIRST_DIGITS)
    options = parser.parse_args()
    for commit, agent, subject in candidates(options.clone, FIRST_DIGITS[options.set]):
        print(commit[:9], agent, subject)


main()
