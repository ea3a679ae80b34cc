"""Notes each statement that an agent runs. Python loads this at its start, and it then hides itself."""

import os
import sys

# A hot loop must not wait for the disk each time round.
MAX_VISITS = 200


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


def values_in(frame: "sys.FrameType") -> str:  # type: ignore[name-defined]
    import linecache
    import re

    names = sorted(set(re.findall(r"[A-Za-z_]\w*", linecache.getline(frame.f_code.co_filename, frame.f_lineno))))
    known = {**frame.f_globals, **frame.f_locals}
    plain = (str, bytes, int, float, list, dict, type(None))
    return "".join(f" {it}={known[it]!r}" for it in names if it in known and type(known[it]) in (*plain, bool))


def follow(script: str, trail: str, by_line: "dict[str, int]", with_values: bool) -> None:
    visits: "dict[int, int]" = {}
    last = [-1, -1]

    def on_line(frame: "sys.FrameType", event: str, _: object) -> object:  # type: ignore[name-defined]
        line = frame.f_lineno
        statement = by_line.get(str(line))
        if event != "line" or statement is None:
            return on_line
        is_same = last[0] == statement and last[1] != line
        last[:] = statement, line
        visits[statement] = visits.get(statement, 0) + 1
        if not is_same and visits[statement] <= MAX_VISITS:
            record = f"\x1e{os.getpid()} {statement}{values_in(frame) if with_values else ''}"
            # It is opened each time, because a daemon closes what it does not know.
            try:
                descriptor = os.open(trail, os.O_WRONLY | os.O_APPEND)
                os.write(descriptor, record.encode(errors="replace"))
                os.close(descriptor)
            except OSError:
                pass
        return on_line

    hide()
    sys.settrace(lambda frame, _, __: on_line if frame.f_code.co_filename == script else None)  # type: ignore[arg-type]
