"""The settings for files and services outside this package: CSV, Excel and MLflow."""

from dataclasses import dataclass
from typing import Literal

from brood_spark.core.settings.fields import Names, setting


@dataclass(frozen=True)
class Csv:
    encoding: str | None = setting(None, "Such as `windows-1252` or `UTF-16`. Unset: UTF-8")
    delimiter: str | None = setting(None, "Unset: recognised")
    header: bool | None = setting(None, "False names the columns c1, c2, …; true trusts the first line")
    decimal: Literal[".", ","] | None = setting(None, "The decimal mark. Unset: recognised where it is clear")
    missing: Names = setting((), "More words that mean a missing number")


@dataclass(frozen=True)
class Excel:
    sheet: str | None = setting(None, "The sheet to read. Unset: the one that holds the needed columns")


@dataclass(frozen=True)
class Mlflow:
    tracking_uri: str | None = setting(None, "Log the run there. Unset: nothing is logged")
    experiment: str = setting(
        "brood-spark", "The experiment's name. On Databricks, a plain name lies in your own folder"
    )
