"""A table's labelled rows, with what is known of its columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.features.encoding import Encoder
from brood_spark.features.fitting import default_encoding, fit_encoder
from brood_spark.sampling.table import Table
from brood_spark.tables.schema import Schema


@dataclass(frozen=True)
class Dataset:
    rows: Blocks[Rows]  # `extra` holds the marks that a split reads
    schema: Schema
    whole: np.ndarray  # as in `Table`
    classes: tuple[Any, ...]  # for training: the negative, then the positive
    counts: np.ndarray  # (classes,)
    positive: int | None

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def prepared(self, training: Blocks[Rows], encoding: str | None) -> tuple[Encoder, Table]:
        """The encoder that these rows give, and the rows as it encodes them."""
        numbers = np.arange(len(self.classes))
        events = numbers != self.counts.argmax() if self.positive is None else numbers == self.positive
        encoder = fit_encoder(training, self.schema, encoding or default_encoding(self.schema), events)
        whole = np.vstack([self.whole, np.full((len(encoder.added), 2), np.nan)])
        rows = training.map(lambda block: encoder.encode(block, training=True))
        return encoder, Table(rows, self.classes, encoder.active, whole, names=tuple(self.schema.numeric))
