"""Real processes on loopback, for the tests of deployment."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pyspark

from tests.data import ROOT, in_order

SPARK = Path(pyspark.__file__).parent
ENVIRONMENT = {
    **os.environ,
    "OMP_NUM_THREADS": None,
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "PYTHONPATH": str(ROOT),  # this checkout, whichever one the environment was installed from
    "SPARK_HOME": str(SPARK),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def _environment(changes):
    """A variable given as None is unset."""
    return {key: value for key, value in (ENVIRONMENT | changes).items() if value is not None}


def run(*command, status=0, cwd=None, **environment):
    done = subprocess.run(
        command, env=_environment(environment), cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == status, done.stdout[-6000:]
    return done.stdout


@contextlib.contextmanager
def running(log, *command, until="", **environment):
    """Kills the process and all its children at the end."""
    with log.open("w") as stream:
        process = psutil.Popen(
            list(map(str, command)), env=_environment(environment), cwd=log.parent, stdout=stream, stderr=stream
        )
    try:
        wait_for(lambda: until in log.read_text())
        yield process
    finally:
        for member in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def samples_in(folder):
    table = pd.read_parquet(folder / "data")
    return in_order(table[table["_origin"] != "real"])
