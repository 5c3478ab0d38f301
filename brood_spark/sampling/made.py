"""What a method that adds rows returns."""

from dataclasses import dataclass

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.sampling.facts import BroodFacts, OversampleFacts


@dataclass(frozen=True)
class Seeds:
    """The rows that artificial ones can come from, which are quicker to list than those."""

    rows: Blocks[Rows]
    count: int


@dataclass(frozen=True)
class Made:
    """Artificial rows, with what the report says about them."""

    rows: Blocks[Rows]
    count: int
    facts: BroodFacts | OversampleFacts
    notes: list[str]
    seeds: Seeds | None = None
