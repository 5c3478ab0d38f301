"""What a method that adds rows returns."""

from dataclasses import dataclass

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.sampling.facts import BroodFacts, OversampleFacts


@dataclass(frozen=True)
class Made:
    """Artificial rows, with what the report says about them."""

    rows: Blocks[Rows]
    count: int
    facts: BroodFacts | OversampleFacts
    notes: list[str]
