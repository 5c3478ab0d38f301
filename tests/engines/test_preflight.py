"""What the cluster offers XGBoost. tests/deployment counts the hosts of real clusters."""

import pytest

from brood_spark.engines.spark import preflight

MIB = 1 << 20
GIB = 1 << 30


class Configured:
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
def test_worker_memory_follows_the_cluster_manager(master, properties, expected, tmp_path, monkeypatch):
    (tmp_path / "limit").write_text(f"{16 * GIB}\n")
    (tmp_path / "none").write_text("max\n")
    monkeypatch.setattr(
        "brood_spark.engines.local.CONTAINER_LIMITS", [tmp_path / "limit", tmp_path / "none", tmp_path / "absent"]
    )
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 64 * GIB}))
    assert preflight.worker_memory(Configured(master, properties)) == expected


def test_local_mode_is_one_machine_less_the_heap(engine):
    assert preflight.machines(engine) == 1
    assert preflight.worker_memory(engine) == preflight.machine_memory() - 2 * GIB
