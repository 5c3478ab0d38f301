"""Fits an encoder, to training rows alone."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import Rows
from brood_spark.encoders.column import TrainingRows
from brood_spark.encoders.combinations import Combination
from brood_spark.encoders.encoder import Encoder
from brood_spark.encoders.folds import Folds, RandomFolds, TimeSlices
from brood_spark.encoders.levels import encode_levels
from brood_spark.encoders.paper import paper_columns
from brood_spark.encoders.registry import COLUMN_KINDS
from brood_spark.inputs.dataset import Dataset
from brood_spark.sampling.table import Table
from brood_spark.tables.schema import Schema

FAR_FROM_ZERO = 100  # interquartile ranges


def default_encoding(schema: Schema) -> str:
    return "native" if len(schema.numeric) > len(schema.dates) else "woe"


def encoded_table(
    data: Dataset,
    rows: Blocks[Rows],
    encoding: str | None,
    derived: Collection[str] = (),
    constrained: Collection[int] = (),
    grouped: bool = False,
) -> tuple[Encoder, Table]:
    """Fits an encoder to the training `rows`, and returns it with the encoded rows as a sampler takes them.

    `derived` names the kinds of column to add for the learner. None transforms a feature among `constrained`.
    With those and `grouped`, no row's encoding comes from its own group, since the test rows' cannot either.
    """
    schema = data.schema
    encoding = encoding or default_encoding(schema)
    numbers = np.arange(len(data.classes))
    events = numbers != data.counts.argmax() if data.positive is None else numbers == data.positive
    training = TrainingRows(
        rows=rows,
        schema=schema,
        folds=_folds(data, rows, encoding, derived, grouped and bool(derived)),
        events=events,
        constrained=constrained,
        in_time_order=data.label_lag is not None,
        coarse=data.coarse,
        for_auto=bool(derived),
    )
    encoder = _encoder(training, encoding)
    added = [column for kind in COLUMN_KINDS if kind.kind in derived for column in kind.derive(training)]
    encoder = replace(encoder, after_sampling=(*encoder.after_sampling, *added))
    if encoder.before_sampling or encoder.after_sampling:
        encoder = replace(encoder, folds=training.folds)
    return encoder, Table(
        rows.map(lambda block: encoder.encode(block, training=True)),
        data.classes,
        encoder.active,
        np.vstack([data.whole, np.full((len(encoder.before_sampling), 2), np.nan)]),
        names=tuple(schema.numeric),
        categorical_names=tuple(schema.categorical),
    )


def _folds(data: Dataset, rows: Blocks[Rows], encoding: str, derived: Collection[str], by_group: bool) -> Folds:
    if data.label_lag is None:
        return RandomFolds(by_group=by_group)
    if not (data.schema.categorical or encoding == "paper" or Combination.kind in derived):
        return RandomFolds()  # no column reads the labels
    return TimeSlices.of(rows, sum(map(len, data.schema.levels)), data.label_lag)


def _encoder(training: TrainingRows, encoding: str) -> Encoder:
    schema = training.schema
    if encoding == "paper":
        kept_numbers, added, medians = paper_columns(training)
        return Encoder(encoding, np.append(kept_numbers, np.ones(len(added), bool)), added, fill=medians)
    active = np.array([name not in schema.dates for name in schema.names])
    if encoding == "native":
        return Encoder(encoding, active[: len(schema.numeric)], after_sampling=encode_levels(training, True))
    return Encoder(encoding, active, before_sampling=encode_levels(training, False))


def with_offsets(encoder: Encoder, drawn: np.ndarray) -> Encoder:
    """Centres each number that lies far from 0 for its spread, as float32 has seven digits. `drawn` is a sample."""
    offset = np.zeros(encoder.numeric_count)
    for column in range(len(offset)):
        if len(values := np.unique(drawn[~np.isnan(drawn[:, column]), column])):
            low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
            offset[column] = middle if abs(middle) > FAR_FROM_ZERO * (high - low) else 0.0
    return replace(encoder, offset=offset) if offset.any() else encoder
