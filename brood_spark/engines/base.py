"""What the commands ask of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from brood_spark.core.blocks import Blocks
from brood_spark.core.settings import Settings
from brood_spark.engines.files import Files

T = TypeVar("T")


class Engine(ABC):
    name: str  # for the report

    @abstractmethod
    def locate(self, path: str) -> tuple[Files, str]:
        """A path's file system, and the path as a full URI with links and dots resolved."""

    @abstractmethod
    def spread(self, items: Sequence[T]) -> Blocks[T]:
        """A few small items, such as the parts of files to read, dealt over the tasks."""

    @abstractmethod
    def scope(self) -> AbstractContextManager[None]:
        """What is cached within it is released at its end."""

    @abstractmethod
    def check_executors(self) -> None:
        """Refuses executors that cannot run this package's tasks."""

    @abstractmethod
    def with_workers_checked(self, settings: Settings) -> Settings:
        """Refuses a number of XGBoost workers that cannot start."""

    def versions(self) -> dict[str, str]:
        """Of the engine's own libraries."""
        return {}
