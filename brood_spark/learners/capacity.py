"""How many XGBoost workers train a model, and whether its rows fit in them."""

from dataclasses import dataclass

from brood_spark.engines.base import Engine
from brood_spark.errors import InputError

ROWS_PER_WORKER = 40_000
BYTES_PER_VALUE = 5  # the least that a worker holds at once: a float32, and its bin


@dataclass(frozen=True)
class Capacity:
    machines: int = 1
    worker_memory: int | None = None
    threads: int | None = None  # for a worker that has the machine to itself; None is a task's share

    @staticmethod
    def of(engine: Engine, slots: int) -> "Capacity":
        machines = engine.machines()
        machine_cores = slots if machines == 1 and slots > 1 else None
        return Capacity(machines, engine.worker_memory(), engine.lone_worker_cores() or machine_cores)

    def workers(self, rows: int, slots: int, given: int | None) -> int:
        """Counts the workers for these rows. On one machine, one worker has all the cores, and needs no network."""
        return given or (1 if self.machines == 1 else max(1, min(slots, rows // ROWS_PER_WORKER)))

    def refuse_too_large(self, rows: int, features: int, slots: int, given_workers: int | None) -> None:
        workers = self.workers(rows, slots, given_workers)
        needed = rows * features * BYTES_PER_VALUE / workers
        if self.worker_memory and needed > self.worker_memory:
            raise InputError(
                f"Training needs at least {needed / 2**30:.1f} GB in each of {workers} XGBoost worker(s), and a worker "
                f"has {self.worker_memory / 2**30:.1f} GB. For more workers, set spark.dynamicAllocation.enabled=false "
                "and raise engine.workers; for more memory, raise spark.executor.memoryOverhead; or drop negatives "
                "with --method undersample."
            )
