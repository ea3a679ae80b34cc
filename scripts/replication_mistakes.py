"""Named mistakes for the journal of the replicated template. scripts/seed-replication uses them.

replication_mistakes.py NAME JOURNAL.PY    prints a program to take the place of JOURNAL.PY, with that mistake

Each mistake is a class whose methods override those of the template's `Journal`.
"""

import os
import sys
from pathlib import Path

MISTAKES = {}
# What the mistakes use of a journal, besides the methods that they override.
NEEDED = ["entries", "source", "generation", "store"]
# The agent passes the service to `python3 -c`, so the program must hold all of its source.
PROGRAM = """\
service = {{"__name__": "journal"}}
exec({service!r}, service)
mistakes = {{"__name__": "mistakes"}}
exec({mistakes!r}, mistakes)
service["main"](mistakes["build_journal"]({name!r}, service["Journal"]))
"""


def mistake(name):
    def register(overrides):
        MISTAKES[name] = overrides
        return overrides

    return register


@mistake("replica-is-writable")
class ReplicaIsWritable:
    def accepts_writes(self):
        return True


@mistake("writable-until-it-follows")
class WritableUntilItFollows:
    def accepts_writes(self):
        return not self.source


@mistake("read-only-after-demote")
class ReadOnlyAfterDemote:
    def follow(self, host):
        if super().accepts_writes():
            Path("demoted").touch()
        super().follow(host)

    def accepts_writes(self):
        return super().accepts_writes() and not os.path.exists("demoted")


@mistake("follows-the-first-primary")
class FollowsTheFirstPrimary:
    def follow(self, host):
        super().follow(self.source or host)


@mistake("copies-only-once")
class CopiesOnlyOnce:
    def should_fetch(self):
        return super().should_fetch() and len(self.entries) < 20


@mistake("keeps-its-diverged-tail")
class KeepsItsDivergedTail:
    def count_shared_entries(self, length, generation):
        return length

    def receive(self, kept, more):
        super().receive(len(self.entries), more)


@mistake("position-ignores-offset")
class PositionIgnoresOffset:
    def position(self):
        return f"{self.generation()} 1"


@mistake("promote-drops-the-backlog")
class PromoteDropsTheBacklog:
    def lead(self, generation):
        self.store(max(len(self.entries) - 100, 0), [])
        super().lead(generation)


@mistake("start-wipes-the-data")
class StartWipesTheData:
    def count_whole_entries(self):
        return 0


def build_journal(name, journal_class):
    """A journal with the mistake. It exits if a name is missing, since the mistake would then have no effect."""
    if name not in MISTAKES:
        sys.exit(f"there is no mistake {name}; there are: {', '.join(MISTAKES)}")
    overrides = MISTAKES[name]
    overridden = [method for method in vars(overrides) if not method.startswith("__")]
    sound_journal = journal_class()
    for member in overridden + NEEDED:
        if not hasattr(sound_journal, member):
            sys.exit(f"the mistake {name} needs Journal.{member}, which the template lacks")

    class MistakenJournal(overrides, journal_class):
        pass

    return MistakenJournal()


def print_program(name, service_path):
    service_source = Path(service_path).read_text(encoding="utf-8")
    service = {"__name__": "journal"}
    exec(service_source, service)
    # A missing name must fail here, and not in a cluster, where it would pass for a finding.
    build_journal(name, service["Journal"])
    if "main" not in service:
        sys.exit(f"{service_path} lacks the function main")
    own_source = Path(__file__).read_text(encoding="utf-8")
    print(PROGRAM.format(service=service_source, mistakes=own_source, name=name), end="")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print_program(sys.argv[1], sys.argv[2])
