import functools
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest

from brood_spark.cli import main
from brood_spark.engines.local import LocalEngine

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_PYTHON"] = sys.executable


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.spark)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    from brood_spark.engines.spark.session import WRITING, local_properties

    properties = local_properties() | {
        "spark.driver.memory": "2g",
        "spark.sql.shuffle.partitions": "2",
        **WRITING,
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = SparkSession.builder.master("local[2]").config(map=properties).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture
def engine(spark):
    from brood_spark.engines.spark.engine import SparkEngine as Engine

    own = Engine(spark)
    with own.scope():
        yield own


@pytest.fixture
def to_spark(spark, tmp_path_factory):
    """Through Parquet, so that NaN becomes null and types are Arrow's."""

    def convert(frame):
        path = tmp_path_factory.mktemp("frame") / "part.parquet"
        frame.to_parquet(path, index=False)
        return spark.read.parquet(str(path))

    return convert


class Run(NamedTuple):
    status: int
    out: str
    error: str  # the message alone, without progress lines
    report: dict | None


@pytest.fixture
def cli(capsys):
    """Runs a command in this process: cli("train", "a.b=1", input=..., overwrite=True)."""

    def run(command, *settings, **options):
        arguments = command.split()
        for name, value in options.items():
            arguments += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([*arguments, *(f"--set={own}" for own in settings)])
        out, error = capsys.readouterr()
        path = Path(options.get("output", "nowhere")) / "report.json"
        report = json.loads(path.read_text()) if not stop.value.code and path.exists() else None
        return Run(stop.value.code or 0, out, error.partition("Error: ")[2], report)

    return run


BACK_ENDS = ["local", pytest.param("spark", marks=pytest.mark.spark)]


@pytest.fixture
def local():
    return LocalEngine()


@pytest.fixture(params=BACK_ENDS)
def any_engine(request):
    return request.getfixturevalue("engine") if request.param == "spark" else LocalEngine()


@pytest.fixture
def spark_cli(cli, spark):
    """As `cli`, on the shared session."""
    return functools.partial(cli, master="local[2]")


@pytest.fixture(params=BACK_ENDS)
def any_cli(request):
    return request.getfixturevalue("spark_cli" if request.param == "spark" else "cli")


@pytest.fixture(params=BACK_ENDS)
def any_frame(request):
    """From pandas to pandas, or to Spark."""
    return request.getfixturevalue("to_spark") if request.param == "spark" else lambda frame: frame
