"""Runs one nightly step through spark-submit: `submit.py PROPERTIES COMMAND ARGUMENT...`.

PROPERTIES names one of conf/spark/*.conf. Beyond a bare spark-submit, this
- passes those properties one by one, since --properties-file would drop the site's spark-defaults.conf;
- ships conf/nightly.toml to a driver that runs in the cluster;
- fails after a failed driver on Kubernetes, where spark-submit exits with 0 all the same.
"""

import re
import subprocess
import sys
from pathlib import Path

HOME = Path(__file__).resolve().parents[2]
SETTINGS = HOME / "conf" / "nightly.toml"
SHIPPED = ("spark.archives", "spark.files", "spark.submit.pyFiles")  # paths in these start from HOME


def properties_in(path: Path) -> dict[str, str]:
    text = re.sub(r"\\\n\s*", "", path.read_text())
    properties = dict(re.findall(r"^[ \t]*(spark\.[^\s=:]+)[ \t]*[=:]?[ \t]*(.*?)[ \t]*$", text, re.MULTILINE))
    for key in properties.keys() & SHIPPED:
        properties[key] = ",".join(name if ":" in name else str(HOME / name) for name in properties[key].split(","))
    return properties


def command_line(properties: dict[str, str], command: str, arguments: list[str]) -> list[str]:
    properties = {"spark.submit.deployMode": "client"} | properties
    settings = str(SETTINGS)
    if properties["spark.submit.deployMode"] == "cluster":
        properties["spark.files"] = ",".join(filter(None, (properties.get("spark.files"), settings)))
        settings = SETTINGS.name  # it arrives in the driver's working folder
    options = [word for key, value in properties.items() for word in ("--conf", f"{key}={value}")]
    return ["spark-submit", *options, str(HOME / "jobs" / f"{command}.py"), "--config", settings, *arguments]


def run_on_kubernetes(words: list[str]) -> int:
    """spark-submit logs each phase of the driver's pod, and only the last one tells how it ended."""
    phase = "unknown"
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace") as job:
        for line in job.stdout or ():
            print(line, end="", flush=True)
            if reported := re.match(r"\s+phase: (\w+)", line):
                phase = reported[1]
    if job.returncode or phase == "Succeeded":
        return job.returncode
    print(f"The driver did not succeed: the last phase that spark-submit logged, at level INFO, is {phase}.")
    return 1


def main(name: str, command: str, *arguments: str) -> int:
    properties = properties_in(HOME / "conf" / "spark" / f"{name}.conf")
    words = command_line(properties, command, list(arguments))
    if properties.get("spark.master", "").startswith("k8s:") and properties.get("spark.submit.deployMode") == "cluster":
        return run_on_kubernetes(words)
    return subprocess.run(words).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
