"""A Hive metastore, in the folder in which the commands run."""

import sys

import pandas as pd
import pytest

from tests.deployment.processes import run

pytestmark = pytest.mark.slow
SQL = """
import sys
from brood_spark.engines.spark.session import engine_for
with engine_for("local[2]", tables=True) as engine:
    for statement in sys.argv[1:]:
        print(engine.spark.sql(statement).collect())
"""


def test_a_serde_table_is_read_and_an_output_table_replaced(tmp_path):
    lake = tmp_path / "lake"
    rows = "SELECT rand(1) AS x, rand(2) AS y, int(id % 10 = 0) AS label FROM range(200)"
    create = f"CREATE TABLE payments STORED AS TEXTFILE LOCATION '{lake / 'payments'}' AS {rows}"
    run(sys.executable, "-c", SQL, create, cwd=tmp_path)
    job = ["brood-spark", "resample", "--input=table:payments", "--label=label", "--method=weights", "--overwrite"]
    assert "overlaps" in run(*job, "--output", lake / "payments" / "out", status=2, cwd=tmp_path)
    job += ["--output", lake / "weighted", "--output-table=spark_catalog.default.weighted"]  # beside the input
    run(*job, cwd=tmp_path)
    run(*job, "--where=x < 0.5", cwd=tmp_path)
    kept = len(pd.read_parquet(lake / "weighted" / "data"))
    assert 50 < kept < 150
    assert f"n={kept})" in run(sys.executable, "-c", SQL, "SELECT count(*) AS n FROM weighted", cwd=tmp_path)
