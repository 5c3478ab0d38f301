"""A nightly pipeline for Airflow 3: train on the days before, then score the day.

It reads the environment variables below. spark-submit must be on the PATH, and the table has a `day` column.
"""

import os
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

PLACES = {
    "BROOD_HOME": os.environ.get("BROOD_HOME", "/opt/brood-spark"),  # holds jobs/ and conf/
    "BROOD_SPARK": os.environ.get("BROOD_SPARK", "local"),  # which of conf/spark/*.conf
    "BROOD_INPUT": os.environ.get("BROOD_INPUT", "table:payments.scored_days"),
    "BROOD_OUTPUT": os.environ.get("BROOD_OUTPUT", "hdfs:///fraud"),
}


def step(command: str, arguments: str) -> BashOperator:
    """Values reach the shell as quoted variables, never as part of the command's text."""
    submit = (
        f'spark-submit --properties-file "$BROOD_HOME/conf/spark/$BROOD_SPARK.conf" "$BROOD_HOME/jobs/{command}.py"'
    )
    return BashOperator(
        task_id=command,
        bash_command=f'{submit} --config "$BROOD_HOME/conf/nightly.toml" --input "$BROOD_INPUT" {arguments}',
        env={**PLACES, "DAY": "{{ dag_run.run_after.date() if dag_run.logical_date is none else ds }}"},
        append_env=True,
    )


# A retry needs no clean-up, and a step that is already done exits with 0, so none passes --overwrite.
with DAG(
    "brood_nightly",
    schedule="@daily",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=5)},
):
    model = '"$BROOD_OUTPUT/models/$DAY"'
    train = step("train", f"--where \"day < '$DAY'\" --output {model}")
    predict = step("predict", f'--where "day = \'$DAY\'" --model {model} --output "$BROOD_OUTPUT/scores/$DAY"')
    train >> predict
