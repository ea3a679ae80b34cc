#!/usr/bin/env python3
"""For each rule, counts the causes that it reports in an old release of some agents, and how many of those a later one has mended.

Each later report must have the old one as its baseline, so that every old failure is looked for again.
"""
import argparse
import json
from collections import Counter
from pathlib import Path


def read_subjects(directory: Path) -> dict[str, dict]:
    """The subjects of all JSON reports there, by the agent's name without a directory or `.in`."""
    subjects = {}
    for report in directory.glob("*.json"):
        for subject in json.loads(report.read_text())["subjects"]:
            subjects[Path(subject["name"]).name.removesuffix(".in")] = subject
    return subjects


def failures(subject: dict) -> list[dict]:
    return [result for result in subject["results"] if result["outcome"] == "fail"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="a directory with JSON reports of the old release")
    parser.add_argument("new", type=Path, help="one with those of the later release")
    options = parser.parse_args()
    old = read_subjects(options.old)
    later = read_subjects(options.new)
    reported: Counter[tuple[str, str]] = Counter()
    mended: Counter[tuple[str, str]] = Counter()
    for agent in old.keys() & later.keys():
        fixed = {failure["id"] for failure in later[agent].get("fixed", [])}
        judged_again = fixed | {failure["id"] for failure in failures(later[agent])}
        for failure in failures(old[agent]):
            if failure["id"] in judged_again and "like" not in failure:
                kind = (failure["rule"], failure["level"])
                reported[kind] += 1
                mended[kind] += failure["id"] in fixed
    print("| Rule | Level | Reported | Mended |\n|---|---|--:|--:|")
    for kind in sorted(reported, key=lambda kind: (-mended[kind] / reported[kind], kind)):
        print(f"| {kind[0]} | {kind[1]} | {reported[kind]} | {mended[kind]} |")


main()
