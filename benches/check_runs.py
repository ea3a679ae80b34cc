"""Runs one check, and keeps its time, its memory and its report."""

import json
import os
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from commands import Command, time_once

# Debian's agents have known faults, and some cannot be judged in full. What was judged is compared instead.
ANY_VERDICT = (0, 1, 2)
# One entry of `subjects` in a JSON report.
Subject = dict[str, Any]


@dataclass
class CheckRun:
    seconds: float
    megabytes: float
    subjects: list[Subject]

    def verdicts_and_findings(self) -> set[str]:
        found = set()
        for subject in self.subjects:
            found.add(f"{subject['name']} {subject['verdict']}")
            for result in subject["results"]:
                if result["outcome"] == "fail":
                    found.add(f"{subject['name']} {result['level']} {result['id']}")
        return found

    def disturbances(self) -> set[str]:
        return {name for subject in self.subjects for name in subject.get("disturbances", [])}

    def disturbance_count(self) -> int:
        return len(self.disturbances())

    def print_differences_from(self, other: "CheckRun") -> None:
        ours = self.verdicts_and_findings() | self.disturbances()
        theirs = other.verdicts_and_findings() | other.disturbances()
        for lost in sorted(theirs - ours):
            print(f"  - {lost}")
        for gained in sorted(ours - theirs):
            print(f"  + {gained}")


def kilobytes_of(process_dir: Path, program: os.stat_result) -> int:
    """A process's share of the pages that it uses, if it runs that program."""
    try:
        if not os.path.samestat((process_dir / "exe").stat(), program):
            return 0
        after_label = (process_dir / "smaps_rollup").read_text().split("Pss:")[1]
        return int(after_label.split()[0])
    except (OSError, IndexError):
        return 0


def megabytes_of(program: Path) -> float:
    """Summed over all of its processes."""
    stat = program.stat()
    return sum(kilobytes_of(process_dir, stat) for process_dir in Path("/proc").glob("[0-9]*")) / 1024


def run_check(program: Path, arguments: str, report: Path) -> CheckRun:
    report.unlink(missing_ok=True)
    check = Command(f"{program} check {arguments} --report {report}", expect=ANY_VERDICT)
    peak = 0.0
    with ThreadPoolExecutor() as executor:
        timing = executor.submit(time_once, check)
        while not timing.done():
            peak = max(peak, megabytes_of(program))
            wait([timing], timeout=1)
    return CheckRun(timing.result(), peak, json.loads(report.read_text())["subjects"])
