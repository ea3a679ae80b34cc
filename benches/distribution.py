"""A quick check of every installed agent, beside the release in $RELEASE: its time, its memory and its findings."""

import os
from collections import Counter

from check_runs import Subject, run_check
from figures import print_comparison
from host import OCFKIT, RELEASE_OCFKIT, REPO, real_run_dir

ARGUMENTS = "--installed --quick"


def completed_life_cycle(subject: Subject) -> bool:
    """Whether it started, was seen to run, and went on to a stop."""
    calls = {(cell["action"], cell["state"]) for cell in subject.get("matrix", [])}
    return ("monitor", "running") in calls and ("stop", "running") in calls


def measure() -> None:
    """The reports stay in target/, as installed-current.json and so on."""
    release = os.environ["RELEASE"]
    with real_run_dir():
        ours = run_check(OCFKIT, ARGUMENTS, REPO / "target/installed-current.json")
        theirs = run_check(RELEASE_OCFKIT, ARGUMENTS, REPO / f"target/installed-{release}.json")

    lived = [subject for subject in ours.subjects if completed_life_cycle(subject)]
    on_mocks = sum("mocked" in subject for subject in lived)
    print(f"{len(ours.subjects)} agents; {len(lived) - on_mocks} lived on the real thing, and {on_mocks} on mocks")
    print(f"  {dict(Counter(subject['verdict'] for subject in ours.subjects))}")
    print_comparison(f"check {ARGUMENTS}", ours.seconds, release, theirs.seconds, "s")
    print(f"  {ours.megabytes:.0f} MB in all of ocfkit's processes outside the guests")
    ours.print_differences_from(theirs)
