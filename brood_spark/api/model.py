"""A trained model, as users hold it. Loading and scoring import neither Spark, numba nor Matplotlib."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow as pa

from brood_spark.api.arguments import in_pythons_words
from brood_spark.core.progress import Timings
from brood_spark.core.records import Json
from brood_spark.core.settings import Settings, validated
from brood_spark.engines.base import Engine
from brood_spark.engines.local import LocalEngine
from brood_spark.model.batch_scorer import BatchScorer, Explainer, check_columns
from brood_spark.model.drift import Observed, refuse_broken_feed
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.single import score_one
from brood_spark.model.storage import files_of
from brood_spark.publishing.output import Output
from brood_spark.publishing.results import Result, stored_report
from brood_spark.report import Evidence
from brood_spark.tables.frames import Frame, InMemory, container_of
from brood_spark.workflows.job import rendered, report_of


@dataclass(frozen=True, repr=False)
class TrainedModel:
    """What `train` and `load_model` return.

    Attributes
    ----------
    report : dict
        As in `report.json`.
    features : list of str
        The columns that it needs.
    """

    model: Pipeline
    report: Json
    _evidence: Evidence = field(default_factory=Evidence)
    _page: bytes | None = None  # `report.html` as it was stored

    @property
    def features(self) -> list[str]:
        return self.model.schema.names

    def predict(
        self, frame: Frame, *, reasons: int = 0, prefix: str | None = None, accept_drift: bool = False
    ) -> Frame:
        """Adds `probability`, `prediction` and the guard's columns to a table.

        Parameters
        ----------
        frame : Spark, pandas or polars DataFrame, or Arrow table
            The result is of the same kind. A Spark DataFrame stays lazy, so its feed is not checked.
        reasons : int
            Add `_reasons`, with this many features that raise each row most.
        prefix : str, optional
            Goes before every added column's name.
        accept_drift : bool
            Score even if a feature is mostly null or unseen.

        Examples
        --------
        >>> import brood_spark
        >>> table = brood_spark.example_payments(2000)
        >>> model = brood_spark.train(table, label="fraud", method="none")
        >>> list(model.predict(table, reasons=2).columns[-7:])
        ['probability', 'prediction', '_novelty', '_novel', '_novel_columns', '_priority', '_reasons']
        """
        with in_pythons_words():
            container = container_of(frame)
            self.model.refuse_missing(container.names, self.model.needed_columns)
            source = container.source(self.model.needed_columns)
            settings = validated({"reasons": reasons}) if reasons else Settings()
            model = self.model if prefix is None else replace(self.model, prefix=prefix)
            scorer = BatchScorer.of(model, source, settings)
            scorer.refuse_clashes(container.names)
            if not isinstance(container, InMemory):
                schema = pa.schema([*source.schema, *scorer.added_schema])
                scored = source.batches().map(
                    lambda table: pa.table([*table.columns, *scorer.added(table)[0].columns], schema=schema)
                )
                return container.holding(scored, schema)
            added = source.batches(model.needed_columns).map(scorer.added).keep()
            if added.collect():
                refuse_broken_feed(model, added.map(lambda pair: pair[1]).reduce(Observed.__add__), accept_drift)
            return container.joined(container.with_rows_of(added.map(lambda pair: pair[0]), scorer.added_schema))

    transform = predict

    def predict_one(self, row: Mapping[str, object]) -> dict[str, object]:
        """Computes the columns that `predict` adds, for one row.

        Parameters
        ----------
        row : mapping
            From each feature's name to its value; None is missing.

        Examples
        --------
        >>> import brood_spark
        >>> table = brood_spark.example_payments(2000)
        >>> model = brood_spark.train(table, label="fraud", method="none")
        >>> model.predict_one({**table.iloc[0], "amount": 1e7})["_novel_columns"]
        ['amount']
        """
        return score_one(self.model, row)

    def explain(self, rows: Frame) -> Frame:
        """Computes exact SHAP values in log-odds: a column for each feature, then `_base` and `_guard`.

        A row's values add up to the logit of its `probability`.

        Parameters
        ----------
        rows : Spark, pandas or polars DataFrame, or Arrow table
            The result is of the same kind.
        """
        with in_pythons_words():
            container = container_of(rows)
            self.model.refuse_missing(container.names, self.features)
            source = container.source(self.features)
            explainer = Explainer.of(self.model, source, Settings().csv)
            return container.with_rows_of(source.batches(self.features).map(explainer), explainer.schema)

    def evaluate(
        self,
        rows: object,
        *,
        segment: str | Sequence[str] = (),
        against: "TrainedModel | str | PathLike[str] | None" = None,
        against_column: str | None = None,
        label: str | None = None,
        weight: str | None = None,
        group: str | None = None,
    ) -> Json:
        """Returns the report of `brood-spark evaluate`: `metrics`, `segments`, `drift` and `verdict`.

        Parameters
        ----------
        rows : Spark, pandas or polars DataFrame, or Arrow table
            Rows without a label count for drift alone.
        segment : str or list of str
            Columns for each of whose values the metrics are given.
        against : TrainedModel or path, optional
            A second model, for a paired verdict.
        against_column : str, optional
            Or a column that holds another model's scores, which are higher for positives.
        label, weight, group : str, optional
            By default, the columns that the model was trained with.

        Examples
        --------
        >>> import brood_spark
        >>> model = brood_spark.train(brood_spark.example_payments(2000), label="fraud", method="none")
        >>> list(model.evaluate(brood_spark.example_payments(2000, seed=1), segment="channel")["segments"]["channel"])
        ['chip', 'online', 'tap']
        """
        from brood_spark.workflows import evaluate

        with in_pythons_words():
            source = container_of(rows).source()
            other = against if against is None or isinstance(against, TrainedModel) else load_model(against)
            models = [self.model, *([other.model] if other else [])]
            settings = validated(
                {
                    "segment": [segment] if isinstance(segment, str) else segment,
                    "against_column": against_column,
                    "label": label,
                    "weight": weight,
                    "group": group,
                }
            )
            settings = evaluate.with_models_columns(settings, self.model, source)
            timings = Timings()
            with source.engine.scope():
                facts, _ = evaluate.evaluate(
                    source, evaluate.profile_for(source, models, settings), models, settings, timings
                )
            return report_of("evaluate", source.engine, settings, facts, timings)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Writes the output folder of `brood-spark train`.

        Parameters
        ----------
        path : str or path
        overwrite : bool
            Replace an earlier result.
        """
        with in_pythons_words():
            output = Output(active_engine(), Settings(output=str(path), overwrite=overwrite))
            with output.claimed(""):
                output.publish(self.files())

    def export(self, path: str | PathLike[str]) -> None:
        """Writes the model as an ONNX file, which needs the `onnx` extra.

        Parameters
        ----------
        path : str or path
        """
        from brood_spark.model.onnx import to_onnx

        Path(path).write_bytes(to_onnx(self.model))

    def onnx_inputs(self, rows: object) -> dict[str, np.ndarray]:
        """Builds the inputs of the exported ONNX graph from a table, read as `predict` reads it.

        Parameters
        ----------
        rows : pandas or polars DataFrame, or Arrow table
        """
        from brood_spark.model.onnx import graph_inputs

        with in_pythons_words():
            source = container_of(rows).source(self.features)
            check_columns(self.model, source, self.features)
            reader = self.model.inputs.reader(source, self.model.schema.numeric, Settings().csv)
            batches = source.batches(self.features).collect() or [source.schema.empty_table()]
            return graph_inputs(self.model, reader(pa.concat_tables(batches)))

    def files(self) -> dict[str, bytes]:
        """Returns the files that `save` writes, by path."""
        pages = rendered(self.report, self._evidence, self._page)
        return {f"model/{name}": content for name, content in files_of(self.model).items()} | pages

    def __repr__(self) -> str:
        return f"TrainedModel(label={self.model.target.column!r}, features={len(self.features)})"

    def _repr_html_(self) -> str:
        """A notebook shows the report, in a frame so that its style stays its own."""
        from html import escape

        page = rendered(self.report, self._evidence, self._page)["report.html"].decode()
        return f'<iframe sandbox srcdoc="{escape(page)}" style="width: 100%; height: 40rem; border: 0"></iframe>'


def load_model(path: str | PathLike[str]) -> TrainedModel:
    """Opens the output folder of `train`. It needs no Java, unless only Spark's connectors reach the path.

    Parameters
    ----------
    path : str or path
        The folder, or its `model/`.

    Examples
    --------
    >>> import tempfile, brood_spark
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     brood_spark.train(brood_spark.example_payments(2000), label="fraud", method="none").save(f"{folder}/fraud")
    ...     brood_spark.load_model(f"{folder}/fraud")
    TrainedModel(label='fraud', features=8)
    """
    with in_pythons_words():
        result = Result.at(active_engine(), str(path))
        page = f"{result.folder}/report.html"
        stored_page = result.files.read(page) if result.files.stat(page) else b""
        return TrainedModel(result.model(), stored_report(result.files, result.folder) or {}, Evidence(), stored_page)


def active_engine() -> Engine:
    """Returns the engine that resolves paths: the caller's Spark session, if there is one."""
    if "pyspark.sql" in sys.modules:
        from brood_spark.engines.spark.engine import SparkEngine

        if engine := SparkEngine.active():
            return engine
    return LocalEngine()
