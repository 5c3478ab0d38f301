"""Fits the three encodings, to training rows alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.ranks import add_tallies, quantiles
from brood_spark.core.rows import NULL_LEVEL, Rows
from brood_spark.core.survey import Survey
from brood_spark.encoders.encoder import FOLDS, Encoder, Lookup, inner_fold
from brood_spark.errors import InputError
from brood_spark.inputs.dataset import Dataset
from brood_spark.sampling.table import Table
from brood_spark.tables.schema import Schema

NATIVE_LEVELS = 32  # trees overfit a categorical with more, so they get its out-of-fold weights instead
FAR_FROM_ZERO = 100  # interquartile ranges
PAPER_BINS = 20
PAPER_LEAST_IV = 0.1
PAPER_COLUMNS = 30


def default_encoding(schema: Schema) -> str:
    return "native" if schema.numeric else "woe"


def fit_encoder(rows: Blocks[Rows], schema: Schema, kind: str, events: np.ndarray) -> Encoder:
    """`events` (classes,) flags the classes that the weights of evidence speak for."""
    if kind == "paper":
        return _paper(rows, schema, events)
    sizes = [len(levels) + 2 for levels in schema.levels]
    lookups = []
    for column, counts in enumerate(level_counts(rows, lambda block: block.levels, sizes, events)):
        name = schema.categorical[column]
        total = counts.sum(axis=0)
        seen = total.any(axis=1) & (np.arange(len(total)) != NULL_LEVEL)
        if kind == "native" and seen.sum() <= NATIVE_LEVELS:
            lookups.append(Lookup(name, "code", column, np.where(seen, np.cumsum(seen) - 1, np.nan)))
        else:
            out_of_fold = np.stack([shrunk_woe(total - fold) for fold in counts])
            lookups.append(Lookup(f"{name}_woe", "woe", column, shrunk_woe(total), out_of_fold))
    if kind == "native":
        return Encoder(kind, np.ones(len(schema.numeric), bool), late=tuple(lookups))
    return Encoder(kind, np.ones(len(schema.names), bool), added=tuple(lookups))


def with_offsets(encoder: Encoder, drawn: np.ndarray) -> Encoder:
    """Float32 has seven digits, so a number far from 0 for its spread is moved there. `drawn` (n, ·) is a sample."""
    offset = np.zeros(encoder.numeric_count)
    for column in range(len(offset)):
        if len(values := np.unique(drawn[~np.isnan(drawn[:, column]), column])):
            low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
            offset[column] = middle if abs(middle) > FAR_FROM_ZERO * (high - low) else 0.0
    return replace(encoder, offset=offset) if offset.any() else encoder


def level_counts(
    rows: Blocks[Rows], codes: Callable[[Rows], np.ndarray], sizes: Sequence[int], events: np.ndarray
) -> list[np.ndarray]:
    """For each column of `codes`: (inner folds, its size, 2), the non-events and events."""
    if not sizes:
        return []
    ends = np.cumsum(sizes)

    def tally(block: Rows) -> tuple[np.ndarray, np.ndarray]:
        places = codes(block) % sizes + (ends - sizes) + inner_fold(block)[:, None] * ends[-1]
        return np.unique(2 * places + events[block.label][:, None], return_counts=True)

    cells, counts = rows.map(tally).reduce(add_tallies)
    dense = np.zeros((FOLDS, ends[-1], 2), np.int64)
    dense.flat[cells] = counts
    return np.split(dense, ends[:-1], axis=1)


def shrunk_woe(counts: np.ndarray) -> np.ndarray:
    """With a prior at the overall odds, worth one row of the rarer class, so a rare level stays near 0."""
    totals = counts.sum(axis=0) + 1
    shares = np.log1p(counts / totals * min(totals.min(), totals.sum() / 10))
    return shares[:, 1] - shares[:, 0]


def paper_woe(counts: np.ndarray) -> tuple[np.ndarray, float]:
    """The paper's appendix 10.2, for counts (levels, 2): WOE by level, 0 if unseen, and the IV."""
    m, e = ((counts + 0.5) / np.maximum(counts.sum(axis=0), 1)).T
    woe = np.where(counts.any(axis=1), np.log(e / m), 0.0)
    return woe, float((e - m) @ woe)


def _paper(rows: Blocks[Rows], schema: Schema, events: np.ndarray) -> Encoder:
    survey = Survey.of(rows, len(events), sampled=False)
    p = len(schema.numeric)
    c = len(schema.categorical)
    fill = np.zeros(p)
    if len(present := np.flatnonzero(survey.overall.count)):
        fill[present] = survey.quantiles(rows, present, [0.5])[:, 0]

    def filled(block: Rows) -> list[np.ndarray]:
        return list(np.where(np.isnan(block.x), fill, block.x).T)

    shares = np.linspace(0, 1, PAPER_BINS + 1).tolist()
    edges = [np.unique(found) for found in quantiles(rows, filled, [survey.size] * p, shares)] if p else []
    cuts = [found[1:-1] if len(found) > 2 else found[:1] for found in edges]

    def codes(block: Rows) -> np.ndarray:
        return np.column_stack([*map(np.searchsorted, cuts, filled(block)), block.levels, np.isnan(block.x)])

    sizes = [PAPER_BINS] * p + [len(levels) + 2 for levels in schema.levels] + [2] * p
    fitted = [paper_woe(counts.sum(axis=0)) for counts in level_counts(rows, codes, sizes, events)]
    values = np.array([iv for _, iv in fitted])
    best = np.argsort(-values, kind="stable")[:PAPER_COLUMNS]
    kept = np.sort(best[values[best] > PAPER_LEAST_IV]).tolist()
    if not kept:
        raise InputError(
            f"No column has an information value above {PAPER_LEAST_IV}, so the paper encoding keeps none. "
            "Use features.encoding = native or woe."
        )
    added = [Lookup(f"{schema.names[i]}_woe", "woe", i - p, fitted[i][0]) for i in kept if p <= i < p + c]
    added += [
        Lookup(f"{schema.names[i - p - c]}_missing_woe", "gap", i - p - c, fitted[i][0]) for i in kept if i >= p + c
    ]
    active = np.concatenate([np.isin(np.arange(p), kept), np.ones(len(added), bool)])
    return Encoder("paper", active, tuple(added), fill=fill)


def encoded_table(data: Dataset, training: Blocks[Rows], encoding: str | None) -> tuple[Encoder, Table]:
    """Fits an encoder to the training rows, and returns it with the encoded rows as a sampler takes them."""
    numbers = np.arange(len(data.classes))
    events = numbers != data.counts.argmax() if data.positive is None else numbers == data.positive
    encoder = fit_encoder(training, data.schema, encoding or default_encoding(data.schema), events)
    whole = np.vstack([data.whole, np.full((len(encoder.added), 2), np.nan)])
    rows = training.map(lambda block: encoder.encode(block, training=True))
    return encoder, Table(
        rows,
        data.classes,
        encoder.active,
        whole,
        names=tuple(data.schema.numeric),
        categorical_names=tuple(data.schema.categorical),
    )
