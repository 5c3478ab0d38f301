"""What a real process prints, with a JVM of its own, when all goes well and when the machine fails it."""

import re
import shlex
import subprocess

import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.data import blobs, frame_of
from tests.deployment.processes import run

pytestmark = pytest.mark.slow
ON_SPARK = ["--master", "local[2]"]


@pytest.fixture
def command(tmp_path):
    times = pd.date_range("2026-01-01", periods=20_000, freq="min", tz="UTC", unit="us")
    frame_of(*blobs(20_000)).assign(at=times).to_parquet(tmp_path / "in.parquet")
    return ["brood-spark", "resample", "--input", str(tmp_path / "in.parquet"), "--label=label", "--method=random"]


def test_a_good_run_shows_none_of_sparks_lines_and_writes_microseconds(command, tmp_path):
    shown = run(*command, *ON_SPARK, "--output", tmp_path / "out", SPARK_LOCAL_IP=None)
    assert not re.search(r"WARN|INFO|ERROR|log4j|[Ll]og level|incubator", shown), shown
    schema = pq.ParquetFile(next((tmp_path / "out" / "data").glob("*.parquet"))).schema
    column = schema.column(schema.names.index("at"))
    assert (column.physical_type, column.converted_type) == ("INT64", "TIMESTAMP_MICROS")


@pytest.mark.parametrize(
    ("options", "environment", "cause"),
    [
        (["--master", "locl"], {}, "[Mm]aster"),
        (ON_SPARK, {"PYSPARK_SUBMIT_ARGS": "--driver-memory 1k pyspark-shell"}, "heap"),
    ],
)
def test_a_spark_that_does_not_start_says_why_in_one_line(command, tmp_path, options, environment, cause):
    shown = run(*command, *options, "--output", tmp_path / "out", status=2, **environment)
    assert re.fullmatch(f"Error: Spark did not start: .*{cause}.*\n", shown), shown


def test_a_drivers_error_does_not_show_the_password(tmp_path):
    options = ["--format=jdbc", "--set=read.dbtable=t", "--set=read.url=jdbc:derby:memory:absent;pwd=Hunter22;create=x"]
    options += ["--input=jdbc:derby:memory:absent;pwd=Hunter22", "--label=y", "--output=out"]
    assert "Hunter22" not in run("brood-spark", "train", *options, status=2, cwd=tmp_path)


@pytest.mark.parametrize(
    ("options", "small"),
    [([], "disk"), (ON_SPARK, "disk"), (ON_SPARK, "scratch")],
    ids=["the output, from Python", "the output, from the JVM", "Spark's scratch folder"],
)
def test_a_full_disk_ends_in_one_line(command, tmp_path, options, small):
    for name in ("disk", "scratch"):
        (tmp_path / name).mkdir()
    mounted = ["unshare", "--mount", "--map-root-user", "sh", "-c"]  # the mount is seen by this process alone
    mount = f"mount -t tmpfs -o size=64k tmpfs {shlex.quote(str(tmp_path / small))}"
    if subprocess.run(shlex.join([*mounted, mount]), shell=True, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small disk in a namespace of its own")
    job = shlex.join([*command, *options, "--output", str(tmp_path / "disk" / "out")])
    shown = run(*mounted, f"{mount} && {job}", status=1, SPARK_LOCAL_DIRS=str(tmp_path / "scratch"))
    (line,) = (line for line in shown.splitlines() if not re.match(r"\d\d:\d\d:\d\d ", line))
    assert line.startswith("Error: A disk or its quota is full")
