"""What the cluster offers XGBoost. tests/deployment counts the hosts of real clusters."""

import json

import pytest

from brood_spark.engines.spark import preflight
from brood_spark.engines.spark.cluster import Cluster
from brood_spark.errors import InputError

MIB = 1 << 20
GIB = 1 << 30


class Configured(Cluster):
    """An engine of which only the properties are known."""

    connect = False

    def __init__(self, master, properties):
        self.properties = {"spark.master": master} | {f"spark.{key}": value for key, value in properties.items()}

    def setting(self, key, default=""):
        return self.properties.get(key, default)


@pytest.mark.parametrize(
    ("master", "properties", "expected"),
    [
        ("yarn", {}, 384 * MIB),
        ("yarn", {"executor.memory": "20g"}, 2 * GIB),
        ("yarn", {"executor.memory": "8G", "executor.memoryOverheadFactor": "0.5"}, 4 * GIB),
        ("yarn", {"executor.memoryOverhead": "3072"}, 3 * GIB),
        ("k8s://https://host", {"executor.memory": "10gb", "kubernetes.memoryOverheadFactor": "0.4"}, 4 * GIB),
        ("spark://host:7077", {"executor.pyspark.memory": "8g", "executor.cores": "4"}, 2 * GIB),
        ("local[2]", {"driver.memory": "4g", "executor.memory": "9g"}, 12 * GIB),
        ("local", {"driver.memory": "1t"}, None),
        ("", {}, None),
    ],
)
def test_worker_memory_follows_the_cluster_manager(master, properties, expected, monkeypatch):
    monkeypatch.setattr("brood_spark.core.cgroups.memory_limits", lambda: [32 * GIB, 16 * GIB])
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 64 * GIB}))
    assert preflight.worker_memory(Configured(master, properties)) == expected


def test_local_mode_is_one_machine_less_the_heap(engine):
    assert preflight.machines(engine) == 1
    assert preflight.worker_memory(engine) == preflight.machine_memory() - 2 * GIB


@pytest.mark.parametrize("master", ["yarn", "local-cluster[1,1,1024]"])
def test_executors_with_the_daemon_module_are_checked_too(master, monkeypatch):
    on_executor = json.dumps(preflight.versions() | {"xgboost": "3.0.5"})
    monkeypatch.setattr(preflight, "_answers_of_executors", lambda *_: {on_executor})
    with pytest.raises(InputError, match=r"an executor has 3\.0\.5"):
        preflight.check_executors(Configured(master, {"python.daemon.module": "brood_spark.daemon"}))


def test_local_files_must_be_the_same_on_the_executors(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(type(engine), "runs_in_driver", False)
    (tmp_path / "a.csv").write_text("12345")
    engine.check_shared({f"file:{tmp_path}": None, f"file:{tmp_path}/a.csv": 5, "hdfs:/elsewhere": 1})
    with pytest.raises(InputError, match="9 bytes on the driver, and 5"):
        engine.check_shared({f"file:{tmp_path}/a.csv": 9})
    with pytest.raises(InputError, match=r"b\.csv, and an executor does not"):
        engine.check_shared({f"file:{tmp_path}/b.csv": 9})
