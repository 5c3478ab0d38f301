"""The augmented table: every real row as it came, then the artificial rows in the same columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import BROOD, Rows
from brood_spark.core.settings import split_method
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.engines.spark.columns import unconstrained, with_computed
from brood_spark.features.encoding import Encoder
from brood_spark.sampling.methods import Targets
from brood_spark.tables.layout import Layout

Parts = Callable[[Rows], np.ndarray]  # 0 for a training row, then valid, test, unused


class Augmented:
    def __init__(self, layout: Layout, encoder: Encoder, targets: Targets, parts: Parts | None) -> None:
        self.layout, self.encoder, self.targets, self.parts = layout, encoder, targets, parts
        self.columns, settings = layout.columns, layout.settings
        self.oversampler, self.with_brood = split_method(settings.method)
        self.kinds = self.columns.kinds | dict.fromkeys(layout.schema.numeric if self.with_brood else (), "double")
        self.real = unconstrained(self.columns.given)
        self.marks_split = bool(settings.group or settings.time)
        self.added = [f"x{len(layout.schema.numeric) + i}" for i in range(len(encoder.added))]

    def frame(self, artificial: Blocks[Rows] | None) -> DataFrame:
        frame = self._real()
        if isinstance(artificial, SparkBlocks):
            frame = frame.union(self._artificial(artificial))
        added, split = [lookup.name for lookup in self.encoder.added], ["_split"] * self.marks_split
        return frame.toDF(*self.columns.names, *added, "_origin", "_parent", "_class", "_target", "_weight", *split)

    def _real(self) -> DataFrame:
        layout, at = self.layout, self.columns.at
        read, encoder, targets, parts, added = layout.reader(), self.encoder, self.targets, self.parts, self.added

        def compute(table: pa.Table) -> dict[str, Any]:
            rows = read(table)
            part = parts(rows) if parts else np.zeros(len(rows), np.int64)
            rows = encoder.encode(rows, training=(part == 0) & (rows.label >= 0))
            return {
                "parent": rows.parent,
                "target": targets.targets(rows.label, rows.origin),
                "weight": np.where(part == 0, targets.weights(rows.label, rows.origin), 1.0),
                "part": part,
                **dict(zip(added, rows.x.T[rows.x.shape[1] - len(added) :], strict=True)),
            }

        schema = ", ".join(["parent long, target double, weight double, part long", *(f"{x} double" for x in added)])
        doubled = layout.schema.numeric if self.with_brood else ()
        return with_computed(self.real, layout.inputs(), compute, schema).selectExpr(
            *(f"cast({at[name]} AS double)" if name in doubled else at[name] for name in self.columns.names),
            *(f"computed.{x}" for x in added),
            "'real'",
            at[layout.settings.id] if layout.settings.id else "computed.parent",
            at[layout.label],
            "nanvl(computed.target, NULL)",
            "computed.weight",
            *["array('train', 'valid', 'test', 'unused')[int(computed.part)]"] * self.marks_split,
        )

    def _artificial(self, blocks: SparkBlocks[Rows]) -> DataFrame:
        layout, at, targets, settings = self.layout, self.columns.at, self.targets, self.layout.settings
        numeric, categorical = layout.schema.numeric, layout.schema.categorical
        texts = [np.array([None, *levels], object) for levels in layout.schema.levels]
        classes, origins = np.array(layout.class_texts, object), np.array([None, self.oversampler, "brood"], object)

        def columns(rows: Rows) -> pd.DataFrame:
            return pd.DataFrame(
                {
                    **{f"x{i}": values for i, values in enumerate(rows.x.T)},
                    **{f"l{i}": text[codes] for i, (text, codes) in enumerate(zip(texts, rows.levels.T, strict=True))},
                    "label": classes[rows.label],
                    "origin": origins[rows.origin],
                    "hard": (rows.origin != BROOD) | settings.brood.hard_labels,
                    "parent": rows.parent,
                    "source": rows.source,
                    "target": targets.targets(rows.label, rows.origin),
                    "weight": targets.weights(rows.label, rows.origin),
                }
            )

        fields = [f"x{i} double" for i in range(len(numeric) + len(self.added))] + [
            f"l{i} string" for i in range(len(texts))
        ]
        fields.append(
            "label string, origin string, hard boolean, parent long, source long, target double, weight double"
        )
        frame = blocks.flat_map(lambda rows: [columns(rows)] if len(rows) else []).to_frame(", ".join(fields))
        if layout.carried:
            # The hash comes last: each column after it would double the conditions that Spark derives from it.
            parents = self.real.selectExpr(*map(at.__getitem__, layout.carried), f"{layout.source} AS source")
            frame = frame.join(parents.dropDuplicates(["source"]), "source", "left")

        label = f"cast(label AS {self.kinds[layout.label]})"
        values = {name: f"try_cast(nanvl(x{i}, NULL) AS {self.kinds[name]})" for i, name in enumerate(numeric)}
        values |= {name: f"cast(l{i} AS {self.kinds[name]})" for i, name in enumerate(categorical)}
        values |= {layout.label: f"if(hard, {label}, NULL)", **({settings.id: "NULL"} if settings.id else {})}
        sql = [
            *(values.get(name, at[name]) for name in self.columns.names),
            *self.added,
            "origin",
            at[settings.id] if settings.id else "parent",
            label,
            "nanvl(target, NULL)",
            "weight",
            *["'train'"] * self.marks_split,
        ]
        return frame.selectExpr(*sql)
