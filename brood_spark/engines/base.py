"""The interface that every engine, local or Spark, offers to the commands."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from brood_spark.core.blocks import Blocks
from brood_spark.core.settings import Settings
from brood_spark.engines.files import Files

T = TypeVar("T")
U = TypeVar("U")


class Engine(ABC):
    name: str  # for the report

    @abstractmethod
    def locate(self, path: str) -> tuple[Files, str]:
        """Returns a path's file system, and the path as a full URI with links and dots resolved."""

    @abstractmethod
    def spread(self, parts: Sequence[T], read: Callable[[T], Iterable[U]]) -> Blocks[U]:
        """Distributes a few small items, such as the parts of files, and returns what `read` yields for each.

        `read` runs again each time the result is used.
        """

    @abstractmethod
    def scope(self) -> AbstractContextManager[None]:
        """Returns a context that, on exit, releases whatever was cached within it."""

    @abstractmethod
    def check_executors(self) -> None:
        """Refuses executors that cannot run this package's tasks."""

    @abstractmethod
    def with_workers_checked(self, settings: Settings) -> Settings:
        """Returns the settings to train with, and refuses a number of XGBoost workers that cannot start."""

    @abstractmethod
    def machines(self) -> int:
        """Returns the number of hosts that run tasks."""

    @abstractmethod
    def worker_memory(self) -> int | None:
        """Returns the bytes of memory that one XGBoost worker can count on, or None if that is unknown."""

    def lone_worker_cores(self) -> int | None:
        """Returns an executor's cores on a cluster where every model has to train on one worker, and else None."""
        return None

    def check_shared(self, sizes: Mapping[str, int | None]) -> None:  # noqa: B027 - one process shares all its files
        """Refuses local URIs that an executor lacks, or holds in another size. A folder's size is None."""

    def versions(self) -> dict[str, str]:
        """Returns the versions of the engine's own libraries, by name."""
        return {}
