"""A standalone cluster whose two workers reach each other only over a network."""

import contextlib
import json

import pytest

from tests.data import ROOT, blobs, frame_of
from tests.deployment.hosts import two_hosts
from tests.deployment.processes import SPARK, run, running

pytestmark = pytest.mark.slow
OFFER = """
from brood_spark.engines.spark import preflight
from brood_spark.engines.spark.session import engine_for
with engine_for(None) as engine:
    print("Offered:", preflight.machines(engine), preflight.machine_memory() - preflight.worker_memory(engine))
"""


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    with two_hosts(folder) as hosts, contextlib.ExitStack() as stack:
        master = f"spark://{hosts[0].address}:7077"

        def start(host, role, *arguments, until):
            daemon = [SPARK / "bin" / "spark-class", f"org.apache.spark.deploy.{role.lower()}.{role}"]
            command = [*host.prefix, *daemon, "--host", host.address, *arguments]
            stack.enter_context(running(folder / f"{host.name}-{role}.log", *command, until=until))

        start(hosts[0], "Master", until="ALIVE")
        for host in hosts:
            sized = ["--cores", 1, "--memory", "1g", "--work-dir", folder / host.name]
            start(host, "Worker", *sized, master, until="Successfully registered")
        options = ["--master", master, "--total-executor-cores", "2"]
        options += ["--conf", "spark.scheduler.minRegisteredResourcesRatio=1"]
        yield lambda *job: run(*hosts[0].prefix, SPARK / "bin" / "spark-submit", *options, *job, cwd=folder)


def test_the_hosts_and_their_memory_are_counted(submit, tmp_path):
    (tmp_path / "offer.py").write_text(OFFER)
    assert f"Offered: 2 {1 << 30}\n" in submit(tmp_path / "offer.py")


def test_two_workers_on_two_hosts_train_one_model(submit, tmp_path):
    frame_of(*blobs(3000, 4)).to_parquet(tmp_path / "in.parquet")
    job = [ROOT / "jobs" / "train.py", "--input", tmp_path / "in.parquet", "--output", tmp_path / "out"]
    submit(*job, "--label=label", "--method=none", "--set=engine.workers=2", "--set=xgboost.n_estimators=10")
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert [worker["real"] > 500 for worker in report["workers"]] == [True, True]  # each host has one slot
    assert report["metrics"]["test"]["roc_auc"] > 0.8
