"""`add_history`."""

from collections.abc import Mapping, Sequence

import pandas as pd
import pyarrow as pa

from brood_spark.api.arguments import in_pythons_words, settings_from
from brood_spark.core.settings.fields import Label
from brood_spark.tables.containers import container_of
from brood_spark.tables.frames import Frame


def add_history(
    df: Frame,
    label: str | None = None,
    *,
    time: str | None = None,
    entity: str | Sequence[str] | None = None,
    label_delay: str | float | None = None,
    positive: Label | None = None,
    id: str | None = None,
    exclude: str | Sequence[str] | None = None,
    history: Mapping[str, object] | None = None,
    **settings: object,
) -> Frame:
    """Returns an event log with columns from each entity's past, such as `card_count_7d`.

    Parameters
    ----------
    df : Spark, pandas or polars DataFrame, or Arrow table
        The result is of the same kind. In memory the rows keep their order. A Spark result is lazy, and nothing
        stays cached: write or cache it if you use it twice.
    label : str, optional
        The label column. With `label_delay`, it adds the columns of the labels that were known at each row's time.
    time : str
        The column that says when each row happened.
    entity : str or list of str
        The ids whose past is used, such as a card and a shop.
    label_delay : str, optional
        How long a label takes to arrive, such as "7d". For a numeric time, a number in its units.
    positive : optional
        The positive label. By default 1, true or yes, else the rarer value.
    id, exclude : str, and list of str, optional
        Columns that are not taken as default numbers or categoricals.
    history : dict, optional
        This section of the settings, such as ``history={"windows": ["1d", "7d"], "numbers": ["amount"]}``.
        With `as_of`, the labels that were still young at that time become null.
    **settings
        Any other setting, such as `features` or `where`.

    Examples
    --------
    >>> import brood_spark
    >>> log = brood_spark.example_log(2000)
    >>> table = brood_spark.add_history(log, "fraud", time="paid_at", entity="card", label_delay="7d")
    >>> table.filter(like="card_count").columns.tolist()
    ['card_count_1h', 'card_count_1d', 'card_count_7d', 'card_count_30d']
    """
    keywords = {key: value for key, value in locals().items() if key not in ("df", "settings")} | settings
    from brood_spark.workflows.history import plan_for, with_columns

    with in_pythons_words():
        chosen = settings_from("add_history", keywords, ("output", "overwrite", "mlflow.", "history.log"))
        container = container_of(df)
        source = container.source(where=chosen.where)
        source.engine.check_executors()
        plan = plan_for(source, chosen)
        result = with_columns(plan, source, chosen)
        if not isinstance(df, pd.DataFrame):
            return container.holding(result.batches(), result.schema)

        def as_pandas(names: list[str]) -> pd.DataFrame:
            return container.with_rows_of(result.batches(names), pa.schema(map(result.schema.field, names)))

        # The caller's own columns keep their types, which a way through Arrow would not promise.
        table = pd.concat([df, as_pandas(plan.names)], axis=1)
        if chosen.history.as_of and plan.labels:
            name = df.columns[container.names.index(plan.labels.column)]
            table[name] = table[name].mask(as_pandas([plan.labels.column]).isna().to_numpy()[:, 0])
        return table
