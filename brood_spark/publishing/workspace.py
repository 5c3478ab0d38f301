"""A run's private folder beside the output, and the lock by which runs with the same output take turns.

Object stores have no atomic rename and no lock, so this relies on files alone: a run announces that it
wants to publish, and goes on only if it then sees no other living run that does.
"""

import contextlib
import json
import os
import posixpath
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator

import psutil

from brood_spark.engines.files import Files
from brood_spark.publishing.results import SUCCESS

HEARTBEAT_SECONDS, DEAD_SECONDS = 15, 180


def _machine() -> list[str]:
    """Returns the host name and, where there is one, the PID namespace.

    Processes with the same answer can see each other. Containers may share a host name.
    """
    with contextlib.suppress(OSError):
        return [socket.gethostname(), os.readlink("/proc/self/ns/pid")]
    return [socket.gethostname()]


class Workspace:
    def __init__(self, files: Files, output: str) -> None:
        parent, name = posixpath.split(output)
        self.files = files
        self.output = output
        self.shared = f"{parent}/.{name}.brood-spark"
        self.folder = f"{self.shared}/{uuid.uuid4().hex}"
        self.staged = f"{self.folder}/result"

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Creates the run's private folder, and writes a heartbeat there until the context ends.

        It leaves nothing behind, not even the folders above an output that was never written.
        """
        files = self.files
        done = threading.Event()
        made = [self.shared]
        while not files.stat(parent := posixpath.dirname(made[-1])) and parent.count("/") > 2:
            made.append(parent)

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                with contextlib.suppress(OSError):
                    files.write(f"{self.folder}/heartbeat", b"")

        files.write(f"{self.folder}/owner", json.dumps([_machine(), os.getpid()]).encode())
        heart = threading.Thread(target=beat, daemon=True)
        heart.start()
        try:
            yield
        finally:
            done.set()
            heart.join()
            with contextlib.suppress(OSError):  # what stays is cleared by the next run
                self._undo_and_remove(self.folder)
                for folder in made:
                    files.remove_if_empty(folder)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Waits until no other run touches the output, and holds the lock on it until the context ends.

        What dead runs left is rolled back first.
        """
        files = self.files
        claim = f"{self.folder}/claim"
        while True:
            files.write(claim, b"")
            now = max(entry.modified for entry in [files.stat(claim)] if entry)
            others = {run: self._alive(run, now) for run in self._runs() if run != self.folder}
            if not any(alive and files.stat(f"{run}/claim") for run, alive in others.items()):
                break
            files.remove(claim)
            time.sleep(random.uniform(0.2, 2))
        if not files.stat(f"{self.folder}/owner"):
            raise RuntimeError("This run stalled for so long that another cleared its files. Run it again.")
        for run in (run for run, alive in others.items() if not alive):
            self._undo_and_remove(run)
        yield  # after a failure the claim stays, until `opened` has put the output back
        files.remove(claim)

    def swap_in(self) -> None:
        """Replaces the output by the staged result, which lacks only its `_SUCCESS`."""
        files = self.files
        if files.stat(f"{self.output}/{SUCCESS}"):
            files.move(f"{self.output}/{SUCCESS}", f"{self.folder}/was_whole")
        files.write(f"{self.folder}/moving_out", b"")
        if files.stat(self.output):
            files.move(self.output, f"{self.folder}/previous")
        files.write(f"{self.folder}/moving_in", b"")
        self._move_into(self.staged, self.output)

    def seal(self) -> None:
        self.files.write(f"{self.output}/{SUCCESS}", b"")
        for step in ("was_whole", "moving_out", "moving_in"):
            self.files.remove(f"{self.folder}/{step}")

    def interrupted(self) -> bool:
        """Tells whether some run is between `swap_in` and `seal`, so that the output may lack any of its files."""
        return any(self.files.stat(f"{run}/moving_out") for run in self._runs())

    def _runs(self) -> list[str]:
        return [f"{self.shared}/{name}" for name in self.files.listed(self.shared)]

    def _alive(self, run: str, now: float) -> bool:
        with contextlib.suppress(OSError, ValueError):
            machine, process = json.loads(self.files.read(f"{run}/owner"))
            if machine == _machine() and not psutil.pid_exists(process):
                return False
        with contextlib.suppress(OSError):
            signs = [self.files.stat(f"{run}/{name}") for name in ("owner", "heartbeat", "claim")]
            if not any(signs):  # it is starting or clearing up, and does not hold the lock
                signs = [self.files.stat(run)]  # a last resort, since on S3 a folder's time is always now
            return any(sign and now - sign.modified < DEAD_SECONDS for sign in signs)
        return True

    def _undo_and_remove(self, run: str) -> None:
        files = self.files
        files.remove(f"{run}/owner")
        if not files.stat(f"{self.output}/{SUCCESS}"):
            if files.stat(f"{run}/moving_in"):
                files.remove(self.output)
                files.remove(f"{run}/moving_in")
            self._move_into(f"{run}/previous" if files.stat(f"{run}/moving_out") else None, self.output)
            self._move_into(f"{run}/was_whole", f"{self.output}/{SUCCESS}")
        files.remove(run)

    def _move_into(self, path: str | None, target: str) -> None:
        """Moves a file or folder to `target`, merging file by file if that exists.

        It exists where a move was cut short, or where an object store keeps emptied folders.
        """
        if path is None or not self.files.stat(path):
            return
        if not self.files.stat(target):
            self.files.move(path, target)
            return
        for name in self.files.listed(path):
            self._move_into(f"{path}/{name}", f"{target}/{name}")
