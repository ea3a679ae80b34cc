"""Notes each statement that an agent runs. Python loads this at its start, and it then hides itself."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

# A hot loop must not wait for the disk each time round.
MAX_NOTED_VISITS = 99
# Following slows a script even when nothing is written, so it ends in a very long loop.
MAX_FOLLOWED_VISITS = 10_000


def hide_this_module() -> None:
    """Restores the search path, and loads the host's own sitecustomize if there is one."""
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

    source_line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    names = sorted(set(re.findall(r"[A-Za-z_]\w*", source_line)))
    variables = {**frame.f_globals, **frame.f_locals}
    plain_types = (str, bytes, int, float, bool, list, dict, type(None))
    shown = [name for name in names if name in variables and type(variables[name]) in plain_types]
    return "".join(f" {name}={variables[name]!r}" for name in shown)


def note(trace_file: str, record: str) -> None:
    # It is opened each time, because a daemon closes what it does not know.
    try:
        descriptor = os.open(trace_file, os.O_WRONLY | os.O_APPEND)
        os.write(descriptor, f"\x1e{os.getpid()} {record}".encode(errors="replace"))
        os.close(descriptor)
    except OSError:
        pass


def follow(script: str, trace_file: str, by_line: "dict[str, list[int]]", with_values: bool) -> None:
    """Notes in `trace_file` each statement of `script` as it runs.

    `by_line` gives each line the index of its statement. For a `with`, the first and last line of its block follow:
    Python comes back to the `with` from there, which is no new visit.
    """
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
            statement, block_start, block_end = by_line[str(line)]
            leaves_block = block_start <= last_line <= block_end
            is_new = (statement != last_statement or line == last_line) and not leaves_block
            last_statement = statement
            last_line = line
            visits[statement] = visits.get(statement, 0) + 1
            if visits[statement] > MAX_FOLLOWED_VISITS:
                sys.settrace(None)
                note(trace_file, "lost")
            elif is_new and visits[statement] <= MAX_NOTED_VISITS:
                note(trace_file, f"{statement}{values_in(frame) if with_values else ''}")
            return on_line

        return on_line

    hide_this_module()
    sys.settrace(on_call)
