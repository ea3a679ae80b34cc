"""A journal of values that replicates. It stands in for your service.

journal.py HOST PORT DIRECTORY    serves
journal.py DIRECTORY REQUEST...   asks the server: write VALUE, read, role, position, lead GENERATION or follow [HOST]

Each entry is a line with the generation of the leader that wrote it. Two copies that have the same generation at
some line are equal up to there. Anyone who reaches the port can read the journal.
"""

import os
import socket
import sys
import threading
import time

entries: list[str] = []
lock = threading.Condition()
source = ""
leads = False


def generation(length: int) -> str:
    return entries[length - 1].split()[0] if length else "0"


def store(kept: int, more: list[str]) -> None:
    """Keeps so many entries, and adds more."""
    with open("journal", "a", encoding="utf-8") as file:
        if kept < len(entries):
            file.truncate(len("".join(entries[:kept]).encode()))
        file.writelines(more)
        file.flush()
        os.fsync(file.fileno())
    entries[kept:] = more
    lock.notify_all()


def command(verb: str, argument: str) -> str:
    global source, leads
    if verb == "write" and leads:
        store(len(entries), [f"{generation(len(entries))} {argument}\n"])
    elif verb == "lead":
        store(len(entries), [f"{int(argument)}\n"])
        source, leads = "", True
    elif verb == "follow":
        source, leads = argument, False
        lock.notify_all()
    elif verb == "read":
        return "".join(entry.partition(" ")[2] for entry in entries)
    elif verb == "role":
        return "leader" if leads else "follower"
    elif verb == "position":
        return f"{generation(len(entries))} {len(entries)}"
    else:
        return "refused"
    return ""


def feed(length: str, last: str) -> str:
    """Tells a follower how many entries to keep, and what comes after them."""
    is_ours = int(length) <= len(entries) and generation(int(length)) == last
    kept = int(length) if is_ours else 0
    lock.wait_for(lambda: len(entries) > kept, timeout=0.5)
    return f"{kept}\n{''.join(entries[kept:])}end"


def ask(connection: socket.socket, request: str) -> str:
    with connection:
        connection.sendall(f"{request}\n".encode())
        return connection.makefile(encoding="utf-8", newline="\n").read()


def follow(port: int) -> None:
    while True:
        with lock:
            lock.wait_for(lambda: source)
            asked, request = source, f"{len(entries)} {generation(len(entries))}"
        try:
            kept, *more, end = ask(socket.create_connection((asked, port), timeout=1), request).split("\n")
        except (OSError, ValueError):
            time.sleep(0.1)
            continue
        with lock:
            # Once it is told to stop following, its position must not move.
            if source == asked and end == "end" and (more or int(kept) < len(entries)):
                store(int(kept), [f"{entry}\n" for entry in more])


def listen(server: socket.socket) -> None:
    def answer(connection: socket.socket) -> None:
        with connection:
            first, _, rest = connection.makefile(encoding="utf-8").readline().strip().partition(" ")
            with lock:
                reply = command(first, rest) if server.family == socket.AF_UNIX else feed(first, rest)
            connection.sendall(reply.encode())

    while True:
        threading.Thread(target=answer, args=(server.accept()[0],)).start()


def serve(host: str, port: int, directory: str) -> None:
    peers = socket.create_server((host, port))
    os.chdir(directory)
    with open("journal", "a+", encoding="utf-8", newline="\n") as file:
        file.seek(0)
        entries.extend(file)
    with lock:
        # A crash may have left half an entry.
        store(sum(entry.endswith("\n") for entry in entries), [])
    if os.path.exists("socket"):
        os.remove("socket")
    threading.Thread(target=follow, args=(port,), daemon=True).start()
    threading.Thread(target=listen, args=(peers,), daemon=True).start()
    listen(socket.create_server("socket", family=socket.AF_UNIX))


if sys.argv[2].isdigit():
    serve(sys.argv[1], int(sys.argv[2]), sys.argv[3])
else:
    client = socket.socket(socket.AF_UNIX)
    client.connect(os.path.join(sys.argv[1], "socket"))
    said = ask(client, " ".join(sys.argv[2:]))
    sys.exit("refused") if said == "refused" else print(said)
