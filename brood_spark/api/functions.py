"""`resample`, `train`, `compare` and `predict`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike

from brood_spark.api.arguments import in_pythons_words, settings_from
from brood_spark.api.model import TrainedModel, active_engine, load_model
from brood_spark.core.progress import Timings, log
from brood_spark.core.records import Json
from brood_spark.core.settings import changed
from brood_spark.core.settings.fields import Label
from brood_spark.publishing import tracking
from brood_spark.publishing.output import Output
from brood_spark.tables.containers import container_of
from brood_spark.tables.frames import Frame
from brood_spark.workflows.job import report_of, with_directions_read

Section = Mapping[str, object] | None
Columns = str | Sequence[str] | None


def resample(
    df: Frame,
    label: str,
    method: str = "brood",
    *,
    positive: Label | Sequence[Label] | None = None,
    id: str | None = None,
    exclude: Columns = None,
    weight: str | None = None,
    split_column: Columns = None,
    group: str | None = None,
    time: str | None = None,
    entity: Columns = None,
    label_delay: str | float | None = None,
    seed: int | None = None,
    brood: Section = None,
    oversample: Section = None,
    undersample: Section = None,
    features: Section = None,
    **settings: object,
) -> Frame:
    """Returns the table with artificial rows, and with `_origin`, `_parent`, `_class`, `_target` and `_weight`.

    Parameters
    ----------
    df : Spark, pandas or polars DataFrame, or Arrow table
        The result is of the same kind. A Spark DataFrame is read more than once, so it must give the same rows
        each time. Nothing stays cached: write or cache the result if you use it twice.
    label : str
        The label column.
    method : str
        Such as "brood", "smote", "undersample", or a chain such as "smote+enn".
    positive : optional
        The positive label. By default 1, true or yes, else the rarer value.
    id, exclude : str, and list of str, optional
        Columns that are carried along and are not features. `id` fills `_parent`.
    weight : str, optional
        A column of row weights.
    split_column, group, time : str, optional
        Split by one of these, and resample the training rows alone.
    entity, label_delay : optional
        With `time`: the ids whose past becomes features, and how long a label takes to arrive, such as "7d".
    seed : int, optional
    brood, oversample, undersample, features : dict, optional
        These sections of the settings, such as ``oversample={"ratio": 0.1}``.
    **settings
        Any other setting, such as `engine` or `where`.

    Examples
    --------
    >>> import brood_spark
    >>> table = brood_spark.example_payments(2000)
    >>> brood_spark.resample(table, label="fraud", method="smote")["_origin"].value_counts().to_dict()
    {'real': 2000, 'smote': 376}
    """
    keywords = {key: value for key, value in locals().items() if key not in ("df", "settings")} | settings
    from brood_spark.workflows import event_log
    from brood_spark.workflows import resample as resampling

    with in_pythons_words():
        chosen = resampling.with_method(settings_from("resample", keywords, ("output", "overwrite", "mlflow.")))
        container = container_of(df)
        source = container.source(where=chosen.where)
        source.engine.check_executors()
        with source.engine.scope():
            table = event_log.learning_table(source, with_directions_read(source.engine, chosen), Timings(), False)
            result = resampling.augment(table.source, table.description, Timings())
            frame = None
            if result.lookup and table.source is source:  # history columns are not in the caller's table
                frame = container.looked_up(result.lookup, result.artificial, result.schema, chosen.where)
            frame = container.holding(result.tables, result.schema) if frame is None else frame
    for note in result.facts.notes:
        log.warning("%s", note)
    return frame


def train(
    df: object,
    label: str,
    method: str = "auto",
    *,
    positive: Label | Sequence[Label] | None = None,
    id: str | None = None,
    exclude: Columns = None,
    weight: str | None = None,
    split_column: Columns = None,
    group: str | None = None,
    time: str | None = None,
    entity: Columns = None,
    label_delay: str | float | None = None,
    seed: int | None = None,
    output: str | PathLike[str] | None = None,
    overwrite: bool | None = None,
    features: Section = None,
    cost: Section = None,
    guard: Section = None,
    train: Section = None,
    xgboost: Section = None,
    brood: Section = None,
    oversample: Section = None,
    undersample: Section = None,
    mlflow: Section = None,
    **settings: object,
) -> TrainedModel:
    """Splits the table, fits a model and its guard, tests it beside plain XGBoost, and refits it to all rows.

    Parameters
    ----------
    df : Spark, pandas or polars DataFrame, or Arrow table
        Only Spark's needs Java.
    label : str
        The label column.
    method : str
        "auto" tries several recipes and blends the best. Or "none", or any method of `resample`.
    positive : optional
        The positive label. By default 1, true or yes, else the rarer value.
    id, exclude : str, and list of str, optional
        Columns that are not features.
    weight : str, optional
        A column of row weights.
    split_column, group, time : str, optional
        Split by one of these. By default the split is stratified, 60/20/20.
    entity, label_delay : optional
        With `time`: the ids whose past becomes features, and how long a label takes to arrive, such as "7d".
    seed : int, optional
    output, overwrite : path, and bool, optional
        Also save the model there, as `TrainedModel.save` does.
    features, cost, guard, train, xgboost, brood, oversample, undersample, mlflow : dict, optional
        These sections of the settings, such as ``features={"increasing": ["amount"]}``.
    **settings
        Any other setting, such as `split` or `engine`.

    Examples
    --------
    >>> import brood_spark
    >>> table = brood_spark.example_payments(2000)
    >>> model = brood_spark.train(table, label="fraud", method="smote", cost={"miss": "amount", "alert": 5})
    >>> model.report["split"]["test"]["rows"]
    400
    """
    keywords = {key: value for key, value in locals().items() if key not in ("df", "settings")} | settings
    from brood_spark.workflows import event_log
    from brood_spark.workflows import train as training

    timings = Timings()
    with in_pythons_words(), ExitStack() as stack:
        chosen = settings_from("train", keywords)
        tracking.check(chosen.mlflow)
        source = container_of(df).source(where=chosen.where)
        engine = source.engine
        chosen = with_directions_read(engine, training.checked(engine, chosen))
        folder = Output(active_engine(), chosen) if chosen.output else None
        if folder:
            stack.enter_context(folder.claimed(""))
        engine.check_executors()
        with engine.scope():
            result = training.fit(event_log.learning_table(source, chosen, timings), timings)
        model = TrainedModel(result.model, report_of("train", engine, chosen, result.facts, timings), result.evidence)
        files = model.files() if folder or chosen.mlflow.tracking_uri else {}
        if folder:
            folder.publish(files)
    tracking.log_run(chosen.mlflow, model.report, files)
    return model


def compare(
    df: object,
    label: str,
    methods: Columns = None,
    *,
    positive: Label | Sequence[Label] | None = None,
    id: str | None = None,
    exclude: Columns = None,
    weight: str | None = None,
    split_column: Columns = None,
    group: str | None = None,
    time: str | None = None,
    compare: Section = None,
    **settings: object,
) -> Json:
    """Cross-validates several methods beside plain XGBoost, and returns the report of `brood-spark compare`.

    Parameters
    ----------
    df : Spark, pandas or polars DataFrame, or Arrow table
    label : str
        The label column.
    methods : list of str, optional
        By default "none", "smote" and "brood". "none" is always among them.
    positive, id, exclude, weight, split_column, group, time
        As for `train`.
    compare : dict, optional
        This section of the settings, such as ``compare={"folds": 5, "grid": {"oversample.ratio": [0.1, 0.5]}}``.
    **settings
        Any other setting of the command, such as `entity` or `xgboost`.

    Examples
    --------
    >>> import brood_spark
    >>> table = brood_spark.example_payments(2000)
    >>> report = brood_spark.compare(table, "fraud", ["smote"], xgboost={"n_estimators": 9})
    >>> sorted(standing["method"] for standing in report["summary"])
    ['none', 'smote']
    """
    keywords = {key: value for key, value in locals().items() if key not in ("df", "settings")} | settings
    from brood_spark.workflows import event_log
    from brood_spark.workflows.compare import Comparison
    from brood_spark.workflows.train import checked

    timings = Timings()
    with in_pythons_words():
        own = {key: value for key in ("methods", "compare") if (value := keywords.pop(key)) is not None}
        chosen = changed(settings_from("compare", keywords, ("output", "overwrite", "mlflow.")), own)
        source = container_of(df).source(where=chosen.where)
        engine = source.engine
        chosen = with_directions_read(engine, checked(engine, chosen))
        comparison = Comparison(engine, chosen)
        engine.check_executors()
        with engine.scope():
            facts, _ = comparison.on({"table": event_log.learning_table(source, chosen, timings)}, timings)
    return report_of("compare", engine, chosen, facts, timings)


def predict(
    model: TrainedModel | str | PathLike[str],
    df: Frame,
    *,
    reasons: int = 0,
    prefix: str | None = None,
    accept_drift: bool = False,
    threshold: float | None = None,
    history: object = None,
) -> Frame:
    """Calls `TrainedModel.predict`, for a model or the folder that holds one.

    Parameters
    ----------
    model : TrainedModel or path
    df : Spark, pandas or polars DataFrame, or Arrow table
    reasons, prefix, accept_drift, threshold, history
        As for `TrainedModel.predict`.

    Examples
    --------
    >>> import brood_spark
    >>> table = brood_spark.example_payments(2000)
    >>> len(brood_spark.predict(brood_spark.train(table, label="fraud", method="none"), table))
    2000
    """
    trained = model if isinstance(model, TrainedModel) else load_model(model)
    return trained.predict(
        df, reasons=reasons, prefix=prefix, accept_drift=accept_drift, threshold=threshold, history=history
    )
