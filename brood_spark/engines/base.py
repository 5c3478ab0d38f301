"""What the commands ask of an engine."""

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
        """A path's file system, and the path as a full URI with links and dots resolved."""

    @abstractmethod
    def spread(self, parts: Sequence[T], read: Callable[[T], Iterable[U]]) -> Blocks[U]:
        """What `read` yields for each of a few small items, such as the parts of files. It runs anew on each use."""

    @abstractmethod
    def scope(self) -> AbstractContextManager[None]:
        """What is cached within it is released at its end."""

    @abstractmethod
    def check_executors(self) -> None:
        """Refuses executors that cannot run this package's tasks."""

    @abstractmethod
    def with_workers_checked(self, settings: Settings) -> Settings:
        """Refuses a number of XGBoost workers that cannot start."""

    @abstractmethod
    def machines(self) -> int:
        """How many hosts run tasks."""

    @abstractmethod
    def worker_memory(self) -> int | None:
        """The bytes that one XGBoost worker can count on, if that is known."""

    def lone_worker_cores(self) -> int | None:
        """The cores of an executor, on a cluster where every model has to train on one worker. Else None."""
        return None

    def check_shared(self, sizes: Mapping[str, int | None]) -> None:  # noqa: B027 - one process shares all its files
        """Refuses local URIs that an executor lacks, or holds in another size. A folder's size is None."""

    def versions(self) -> dict[str, str]:
        """Of the engine's own libraries."""
        return {}
