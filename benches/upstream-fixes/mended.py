#!/usr/bin/env python3
"""For each rule, counts its failures in an old release of some agents, and how many of those a later one no longer has.

Both reports must come from the same command of the same ocfkit.
"""
import argparse
import json
from collections import Counter
from pathlib import Path


def read_subjects(report: Path) -> dict[str, list[dict]]:
    """The results of each agent, by its name without a directory or `.in`."""
    subjects = json.loads(report.read_text())["subjects"]
    return {Path(subject["name"]).name.removesuffix(".in"): subject["results"] for subject in subjects}


def was_judged(rule: str, results: list[dict]) -> bool:
    return any(result["rule"] == rule and (result["outcome"] != "skip" or result.get("inapplicable")) for result in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="a JSON report of the old release")
    parser.add_argument("new", type=Path, help="one of the later release")
    options = parser.parse_args()
    later = read_subjects(options.new)
    reported: Counter[tuple[str, str]] = Counter()
    mended: Counter[tuple[str, str]] = Counter()
    for agent, results in read_subjects(options.old).items():
        later_results = later.get(agent, [])
        remaining = {result["id"] for result in later_results if result["outcome"] == "fail"}
        for failure in results:
            if failure["outcome"] == "fail" and was_judged(failure["rule"], later_results):
                kind = (failure["rule"], failure["level"])
                reported[kind] += 1
                mended[kind] += failure["id"] not in remaining
    print("| Rule | Level | Reported | Mended |\n|---|---|--:|--:|")
    for kind in sorted(reported, key=lambda kind: -mended[kind] / reported[kind]):
        print(f"| {kind[0]} | {kind[1]} | {reported[kind]} | {mended[kind]} |")


main()
