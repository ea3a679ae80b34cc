"""Notes each statement that an agent runs. Python loads this at its start, and it then hides itself."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

# A hot loop must not wait for the disk each time round, nor a hotter one for this.
MAX_NOTED_VISITS = 99
MAX_FOLLOWED_VISITS = 10_000


def hide() -> None:
    here = os.path.dirname(__file__)
    sys.path.remove(here)
    others = os.environ.pop("PYTHONPATH")[len(here) + 1 :]
    if others:
        os.environ["PYTHONPATH"] = others
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


def values_in(frame: "FrameType") -> str:
    import linecache
    import re

    names = sorted(set(re.findall(r"[A-Za-z_]\w*", linecache.getline(frame.f_code.co_filename, frame.f_lineno))))
    known = {**frame.f_globals, **frame.f_locals}
    plain = (str, bytes, int, float, list, dict, type(None))
    return "".join(f" {it}={known[it]!r}" for it in names if it in known and type(known[it]) in (*plain, bool))


def note(trail: str, record: str) -> None:
    # It is opened each time, because a daemon closes what it does not know.
    try:
        descriptor = os.open(trail, os.O_WRONLY | os.O_APPEND)
        os.write(descriptor, f"\x1e{os.getpid()} {record}".encode(errors="replace"))
        os.close(descriptor)
    except OSError:
        pass


def follow(script: str, trail: str, by_line: "dict[str, list[int]]", with_values: bool) -> None:
    """`by_line` has each line's statement, and the first and last line from which Python only comes back to it."""
    visits: "dict[int, int]" = {}

    def on_call(called: "FrameType", _: str, __: object) -> "Any":
        if called.f_code.co_filename != script:
            return None
        last_statement = last_line = -1

        def on_line(frame: "FrameType", event: str, _: object) -> "Any":
            nonlocal last_statement, last_line
            line = frame.f_lineno
            if event != "line" or str(line) not in by_line:
                return on_line
            statement, first, last = by_line[str(line)]
            is_new = (statement != last_statement or line == last_line) and not first <= last_line <= last
            last_statement, last_line = statement, line
            visits[statement] = visits.get(statement, 0) + 1
            if visits[statement] > MAX_FOLLOWED_VISITS:
                sys.settrace(None)
                note(trail, "lost")
            elif is_new and visits[statement] <= MAX_NOTED_VISITS:
                note(trail, f"{statement}{values_in(frame) if with_values else ''}")
            return on_line

        return on_line

    hide()
    sys.settrace(on_call)
