"""A trained model, as users hold it. Loading and scoring import neither Spark, numba nor Matplotlib."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from brood_spark.api.arguments import in_pythons_words
from brood_spark.core.progress import Timings
from brood_spark.core.records import Json
from brood_spark.core.settings import Settings, validated
from brood_spark.core.settings.definitions import Predict
from brood_spark.engines.base import Engine
from brood_spark.engines.local import LocalEngine
from brood_spark.errors import InputError
from brood_spark.model.batch_scorer import BatchScorer, Explainer, check_columns
from brood_spark.model.drift import Observed, refuse_broken_feed
from brood_spark.model.pipeline import Pipeline
from brood_spark.model.single import score_one
from brood_spark.model.storage import files_of
from brood_spark.publishing.output import Output
from brood_spark.publishing.results import Result, stored_report
from brood_spark.report import Evidence
from brood_spark.tables.containers import container_of
from brood_spark.tables.frames import Container, Frame, InMemory
from brood_spark.tables.source import Source
from brood_spark.workflows.job import rendered, report_of
from brood_spark.workflows.scoring_table import scoring_table

if TYPE_CHECKING:
    from brood_spark.api.stream import Stream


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
        self,
        frame: Frame,
        *,
        reasons: int = 0,
        prefix: str | None = None,
        accept_drift: bool = False,
        threshold: float | None = None,
        history: object = None,
    ) -> Frame:
        """Adds `probability`, `prediction` and the guard's columns to a table.

        Parameters
        ----------
        frame : Spark, pandas or polars DataFrame, or Arrow table
            The result is of the same kind. A Spark DataFrame stays lazy, so its feed is not checked.
        reasons : int
            Add `_reasons`, with up to this many features that raise each row's score most.
        prefix : str, optional
            Goes before every added column's name.
        accept_drift : bool
            Score even if a feature is mostly null or unseen, or the past is missing.
        threshold : float, optional
            Flag the rows from this probability up, in place of the model's own threshold or costs.
        history : table, optional
            For a model that was trained with `entity`: the event log before and around these rows.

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
            settings = replace(
                validated({"reasons": reasons}) if reasons else Settings(), predict=Predict(accept_drift=accept_drift)
            )
            model = self.model.with_threshold(threshold)
            model = model if prefix is None else replace(model, prefix=prefix)
            source = _table_to_score([model], container, model.needed_columns, history, settings)
            scorer = BatchScorer.of(model, source, settings)
            names = container.names
            scorer.refuse_clashes(names)
            if not isinstance(container, InMemory):
                container.engine.check_executors()
                schema = pa.schema([*map(source.schema.field, names), *scorer.added_schema])

                def scored(table: pa.Table) -> pa.Table:
                    return pa.table([*table.select(names).columns, *scorer.added(table)[0].columns], schema=schema)

                return container.holding(source.batches().map(scored), schema)
            added = source.batches(model.needed_columns).map(scorer.added).keep()
            if added.collect():
                refuse_broken_feed(model, added.map(lambda pair: pair[1]).reduce(Observed.__add__), accept_drift)
            return container.joined(container.with_rows_of(added.map(lambda pair: pair[0]), scorer.added_schema))

    transform = predict

    def predict_one(
        self, row: Mapping[Any, object], *, reasons: int = 0, threshold: float | None = None
    ) -> dict[str, object]:
        """Computes the columns that `predict` adds, for one row.

        Parameters
        ----------
        row : mapping
            From each feature's name to its value; None is missing.
        reasons, threshold
            As for `predict`.

        Examples
        --------
        >>> import brood_spark
        >>> table = brood_spark.example_payments(2000)
        >>> model = brood_spark.train(table, label="fraud", method="none")
        >>> model.predict_one({**table.iloc[0], "amount": 1e7})["_novel_columns"]
        ['amount']
        """
        return score_one(self.model.with_threshold(threshold), row, reasons)

    def explain(self, rows: Frame, *, history: object = None) -> Frame:
        """Computes exact SHAP values in log-odds: a column for each feature, then `_base` and `_guard`.

        A row's values add up to the logit of its `probability`.

        Parameters
        ----------
        rows : Spark, pandas or polars DataFrame, or Arrow table
            The result is of the same kind.
        history : table, optional
            As for `predict`. On Spark it changes the rows' order, so the result also has the model's `id` column.
        """
        with in_pythons_words():
            container = container_of(rows)
            source = _table_to_score([self.model], container, self.features, history, Settings())
            explainer = Explainer.of(self.model, source, Settings().csv)
            plan = self.model.history
            if not (container.lazy and plan and plan.id in source.names):
                return container.with_rows_of(source.batches(self.features).map(explainer), explainer.schema)
            ids = source.schema.field(plan.id)
            explained = source.batches([*self.features, ids.name]).map(
                lambda table: explainer(table).append_column(ids, table[ids.name])
            )
            return container.holding(explained, explainer.schema.append(ids))

    def stream(self, log: object = None, *, accept_drift: bool = False) -> "Stream":
        """Starts a scorer for a service, which keeps each entity's recent past in memory.

        Parameters
        ----------
        log : Spark, pandas or polars DataFrame, or Arrow table
            The event log up to now, with the labels that are in. Rows that no window reaches are dropped.
        accept_drift : bool
            Start even if the log is missing, too short or stale.

        Examples
        --------
        >>> import brood_spark
        >>> log = brood_spark.example_log(4000)
        >>> model = brood_spark.train(log[:-1], "fraud", "none", id="payment_id", time="paid_at", entity="card")
        >>> 0 < model.stream(log[:-1]).predict_one(log.iloc[-1].to_dict())["probability"] < 1
        True
        """
        from brood_spark.api.stream import Stream
        from brood_spark.history.stream import HistoryStream

        model = self.model
        with in_pythons_words():
            if not model.history:
                raise InputError("This model was trained without --entity, so it needs no stream. Call `predict_one`.")
            source = None if log is None else container_of(log).source()
            csv = model.inputs.with_missing(Settings().csv)
            return Stream(
                model, HistoryStream(model.history, source, csv, accept_drift=accept_drift or model.accept_drift)
            )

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
        threshold: float | None = None,
        history: object = None,
        accept_drift: bool = False,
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
        threshold, history, accept_drift
            As for `predict`.

        Examples
        --------
        >>> import brood_spark
        >>> model = brood_spark.train(brood_spark.example_payments(2000), label="fraud", method="none")
        >>> list(model.evaluate(brood_spark.example_payments(2000, seed=1), segment="channel")["segments"]["channel"])
        ['chip', 'online', 'tap']
        """
        from brood_spark.report import overview
        from brood_spark.workflows import evaluate

        with in_pythons_words():
            container = container_of(rows)
            other = against if against is None or isinstance(against, TrainedModel) else load_model(against)
            models = [self.model.with_threshold(threshold), *([other.model] if other else [])]
            settings = validated(
                {
                    "segment": [segment] if isinstance(segment, str) else segment,
                    "against_column": against_column,
                    "label": label,
                    "weight": weight,
                    "group": group,
                    "predict": {"threshold": threshold, "accept_drift": accept_drift},
                }
            )
            timings = Timings()
            with container.engine.scope():
                source = _table_to_score(models, container, None, history, settings, keep=True)
                settings = evaluate.with_models_columns(settings, self.model, source)
                facts, _ = evaluate.evaluate(
                    source, evaluate.profile_for(source, models, settings), models, settings, timings
                )
            facts = replace(facts, constraints=overview.constraints(self.report) if self.report else None)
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

    def onnx_inputs(self, rows: object, *, history: object = None) -> dict[str, np.ndarray]:
        """Builds the inputs of the exported ONNX graph from a table, read as `predict` reads it.

        Parameters
        ----------
        rows : pandas or polars DataFrame, or Arrow table
        history : table, optional
            As for `predict`.
        """
        from brood_spark.model.onnx import graph_inputs

        with in_pythons_words():
            source = _table_to_score([self.model], container_of(rows), self.features, history, Settings())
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


def _table_to_score(
    models: Sequence[Pipeline],
    container: Container[Any],
    needed: Sequence[str] | None,
    history: object,
    settings: Settings,
    keep: bool = False,
) -> Source:
    """Offers the `needed` columns of a caller's table, or all of them, with the models' history columns."""
    if any(model.history for model in models):
        log = None if history is None else container_of(history).source()
        return scoring_table(models, container.source(), lambda plan: log, settings, keep)
    if history is not None:
        raise InputError("This model was trained without --entity, so it has no use for a history. Leave it out.")
    models[0].refuse_missing(container.names, needed or ())
    return container.source(needed)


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
