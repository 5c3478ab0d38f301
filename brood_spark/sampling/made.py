"""What a method that adds rows returns."""

from dataclasses import dataclass
from typing import Any

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows

Facts = dict[str, Any]  # a section of report.json


@dataclass(frozen=True)
class Made:
    """Artificial rows, with what the report says about them."""

    rows: Blocks[Rows]
    count: int
    facts: Facts
    notes: list[str]
