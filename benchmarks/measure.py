"""Time, peak memory and Markdown tables."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import psutil


@contextlib.contextmanager
def peaks() -> Iterator[Counter[str]]:
    """The largest resident megabytes of this process ("driver"), of a JVM and of any one Python worker."""
    found, done, own = Counter[str](), threading.Event(), psutil.Process()

    def watch() -> None:
        children = own.children(recursive=True)
        for tick in range(10**9):
            children = children if tick % 20 else own.children(recursive=True)
            for process in (own, *children):
                with contextlib.suppress(psutil.Error):
                    kind = "driver" if process is own else "jvm" if process.name() == "java" else "worker"
                    if kind != "worker" or process.name().startswith("python"):
                        found[kind] = max(found[kind], process.memory_info().rss >> 20)
            if done.wait(0.05):
                return

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield found
    finally:
        done.set()
        watcher.join()


class Timed(NamedTuple):
    result: Any
    seconds: float
    megabytes: int  # the peak above what the process held before


def timed(work: Callable[..., Any], *arguments: Any, runs: int = 1, **named: Any) -> Timed:
    """The fastest of `runs`."""
    before, times = psutil.Process().memory_info().rss >> 20, []
    with peaks() as peak:
        for _ in range(runs):
            result, started = None, time.perf_counter()
            result = work(*arguments, **named)
            times.append(time.perf_counter() - started)
    return Timed(result, min(times), max(peak["driver"] - before, 0))


def header(*names: str) -> None:
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells: Any) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
