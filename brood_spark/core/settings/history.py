"""The settings for the columns that are made from an entity's past."""

from dataclasses import dataclass

from brood_spark.core.settings.fields import Names, setting


@dataclass(frozen=True)
class History:
    log: str | None = setting(None, "`predict` and `evaluate`: the event log with the rows' past, as `--history`")
    windows: Names = setting((), "Such as `1h` and `7d`. Unset: those that suit the log")
    numbers: Names = setting((), "The numbers whose means are taken. Unset: the three most important")
    categoricals: Names = setting((), "The categoricals whose values are counted. Unset: the two most important")
    as_of: str | None = setting(None, "When the labels were fetched. Unset: the log's latest time")
