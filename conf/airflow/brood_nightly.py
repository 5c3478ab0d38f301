"""A nightly pipeline for Airflow 3: train, score the day that has ended, and test on the newest labelled day.

It reads the environment variables below. spark-submit must be on the PATH, and the table has a `day` column.
"""

import os
import sys
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable  # airflow.sdk has it only from 3.2

PLACES = {
    "BROOD_HOME": os.environ.get("BROOD_HOME", "/opt/brood-spark"),  # holds jobs/ and conf/
    "BROOD_SPARK": os.environ.get("BROOD_SPARK", "local"),  # which of conf/spark/*.conf
    "BROOD_INPUT": os.environ.get("BROOD_INPUT", "table:payments.scored_days"),
    "BROOD_OUTPUT": os.environ.get("BROOD_OUTPUT", "hdfs:///fraud"),
}
LABEL_DAYS = int(os.environ.get("BROOD_LABEL_DAYS", "1"))  # how long a day's labels take to arrive
# For a raw event log: the ids whose past becomes features, such as "card,shop", and the column with each row's time.
EVENT_LOG = {"BROOD_ENTITIES": os.environ.get("BROOD_ENTITIES", ""), "BROOD_TIME": os.environ.get("BROOD_TIME", "day")}

# A run that is started by hand has today as its logical date, or none. It takes yesterday, the last day that has ended.
YESTERDAY = "(dag_run.run_after - macros.timedelta(days=1))"
DAY = f"([dag_run.logical_date or {YESTERDAY}, {YESTERDAY}] | min).date()"
DAYS = {"DAY": "{{ " + DAY + " }}", "LABELLED": "{{ " + f"{DAY} - macros.timedelta(days={LABEL_DAYS})" + " }}"}


def step(command: str, arguments: str) -> BashOperator:
    """Values reach the shell as quoted variables, never as part of the command's text."""
    submit = f'"$PYTHON" "$BROOD_HOME/conf/airflow/submit.py" "$BROOD_SPARK" {command}'
    return BashOperator(
        task_id=command,
        bash_command=f'{submit} --input "$BROOD_INPUT" {arguments}',
        env={**PLACES, **EVENT_LOG, **DAYS, "PYTHON": sys.executable},
        append_env=True,
    )


# A retry needs no clean-up, and a step that is already done exits with 0, so none passes --overwrite.
with DAG(
    "brood_nightly",
    # Its logical date is the day that has ended. That of "@daily" is the day that has just begun.
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"),
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=5)},
):
    model = '"$BROOD_OUTPUT/models/$DAY"'
    learning = "--where \"day < '$LABELLED'\""
    scoring = f"--model {model}"
    if EVENT_LOG["BROOD_ENTITIES"]:  # scoring reads only the days that the model's windows reach
        learning += f' --time "$BROOD_TIME" --entity "$BROOD_ENTITIES" --label-delay {LABEL_DAYS}d'
        learning += ' --set "history.as_of=$DAY"'
        scoring += ' --history "$BROOD_INPUT"'
    train = step("train", f"{learning} --output {model}")
    predict = step("predict", f'--where "day = \'$DAY\'" {scoring} --output "$BROOD_OUTPUT/scores/$DAY"')
    evaluate = step("evaluate", f'--where "day = \'$LABELLED\'" {scoring} --output "$BROOD_OUTPUT/evaluations/$DAY"')
    train >> [predict, evaluate]
