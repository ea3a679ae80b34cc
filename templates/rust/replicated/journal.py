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


class Journal:
    """The entries and the role. Callers hold `lock`, which also announces each change."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        self.entries: list[str] = []
        self.source = ""
        self.is_leader = False

    def load(self) -> None:
        with open("journal", "a+", encoding="utf-8", newline="\n") as file:
            file.seek(0)
            self.entries.extend(file)
        self.store(self.count_whole_entries(), [])

    def count_whole_entries(self) -> int:
        """A crash may have left half an entry."""
        return sum(entry.endswith("\n") for entry in self.entries)

    def store(self, kept: int, more: list[str]) -> None:
        """Keeps so many entries, and adds more."""
        with open("journal", "a", encoding="utf-8") as file:
            if kept < len(self.entries):
                file.truncate(len("".join(self.entries[:kept]).encode()))
            file.writelines(more)
            file.flush()
            os.fsync(file.fileno())
        self.entries[kept:] = more
        self.lock.notify_all()

    def append(self, entry: str) -> None:
        self.store(len(self.entries), [f"{entry}\n"])

    def generation_at(self, length: int) -> int:
        """The generation of the last of so many entries."""
        if length == 0:
            return 0
        return int(self.entries[length - 1].split()[0])

    def generation(self) -> int:
        return self.generation_at(len(self.entries))

    def position(self) -> str:
        return f"{self.generation()} {len(self.entries)}"

    def accepts_writes(self) -> bool:
        return self.is_leader

    def lead(self, generation: int) -> None:
        self.append(str(generation))
        self.source = ""
        self.is_leader = True

    def follow(self, host: str) -> None:
        """With an empty host, it follows nobody."""
        self.source = host
        self.is_leader = False
        self.lock.notify_all()

    def answer_client(self, request: str) -> str:
        verb, _, argument = request.partition(" ")
        if verb == "read":
            return "".join(entry.partition(" ")[2] for entry in self.entries)
        if verb == "role":
            return "leader" if self.is_leader else "follower"
        if verb == "position":
            return self.position()
        if verb == "write" and self.accepts_writes():
            self.append(f"{self.generation()} {argument}")
        elif verb == "lead":
            self.lead(int(argument))
        elif verb == "follow":
            self.follow(argument)
        else:
            return "refused"
        return ""

    def count_shared_entries(self, length: int, generation: int) -> int:
        """How many entries a follower may keep, if it has so many and the last is of this generation."""
        if length <= len(self.entries) and self.generation_at(length) == generation:
            return length
        return 0

    def answer_follower(self, request: str) -> str:
        """Tells a follower how many entries to keep, and what comes after them."""
        length, generation = request.split()
        kept = self.count_shared_entries(int(length), int(generation))
        self.lock.wait_for(lambda: len(self.entries) > kept, timeout=0.5)
        more = "".join(self.entries[kept:])
        return f"{kept}\n{more}end"

    def should_fetch(self) -> bool:
        return self.source != ""

    def receive(self, kept: int, more: list[str]) -> None:
        """Takes in what the source has answered."""
        if more or kept < len(self.entries):
            self.store(kept, [f"{entry}\n" for entry in more])


def ask(connection: socket.socket, request: str) -> str:
    with connection:
        connection.sendall(f"{request}\n".encode())
        return connection.makefile(encoding="utf-8", newline="\n").read()


def fetch_forever(journal: Journal, port: int) -> None:
    while True:
        with journal.lock:
            journal.lock.wait_for(journal.should_fetch)
            source = journal.source
            request = f"{len(journal.entries)} {journal.generation()}"
        try:
            connection = socket.create_connection((source, port), timeout=1)
            kept, *more, end = ask(connection, request).split("\n")
        except (OSError, ValueError):
            time.sleep(0.1)
            continue
        with journal.lock:
            # Once it is told to stop following, its position must not move.
            if journal.source == source and end == "end":
                journal.receive(int(kept), more)


def answer(journal: Journal, connection: socket.socket) -> None:
    """Clients come through the socket file, and followers through the port."""
    with connection:
        request = connection.makefile(encoding="utf-8").readline().strip()
        with journal.lock:
            if connection.family == socket.AF_UNIX:
                reply = journal.answer_client(request)
            else:
                reply = journal.answer_follower(request)
        connection.sendall(reply.encode())


def listen_forever(journal: Journal, server: socket.socket) -> None:
    while True:
        connection, _ = server.accept()
        threading.Thread(target=answer, args=(journal, connection)).start()


def serve(journal: Journal, host: str, port: int, directory: str) -> None:
    followers = socket.create_server((host, port))
    os.chdir(directory)
    with journal.lock:
        journal.load()
    if os.path.exists("socket"):
        os.remove("socket")
    threading.Thread(target=fetch_forever, args=(journal, port), daemon=True).start()
    threading.Thread(target=listen_forever, args=(journal, followers), daemon=True).start()
    listen_forever(journal, socket.create_server("socket", family=socket.AF_UNIX))


def run_client(directory: str, request: str) -> None:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.path.join(directory, "socket"))
    reply = ask(connection, request)
    if reply == "refused":
        sys.exit("refused")
    print(reply)


def main(journal: Journal) -> None:
    if sys.argv[2].isdigit():
        serve(journal, sys.argv[1], int(sys.argv[2]), sys.argv[3])
    else:
        run_client(sys.argv[1], " ".join(sys.argv[2:]))


if __name__ == "__main__":
    main(Journal())
