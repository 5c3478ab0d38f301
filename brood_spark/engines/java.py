"""Checks that Spark will find a Java that it can use. `make` runs this file before it installs anything."""

import os
import re
import subprocess
import sys

OLDEST = 17
TOO_NEW_FOR_SPARK_3 = 21  # its Arrow library needs a constructor that this Java removed
SPARK_3_NEEDS_OLDER_JAVA = (
    f"Spark 3.5 cannot pass rows to Python on Java {TOO_NEW_FOR_SPARK_3} or later. "
    f"Point JAVA_HOME at Java {OLDEST}, or use Spark 4."
)


def missing_java(spark_version: str = "4") -> str | None:
    """Returns one line that says which Java to install, or None if the installed one suits this Spark."""
    home = os.environ.get("JAVA_HOME")
    version = _version_of(os.path.join(home, "bin", "java") if home else "java")
    if version < OLDEST:
        return (
            f"Spark needs Java {OLDEST} or later{' in JAVA_HOME' if home else ''}. Install it with "
            f"`sudo apt install default-jre-headless` or `brew install --cask temurin@{OLDEST}`."
        )
    if spark_version.startswith("3.") and version >= TOO_NEW_FOR_SPARK_3:
        return SPARK_3_NEEDS_OLDER_JAVA
    return None


def _version_of(java: str) -> int:
    """Returns the major version of a Java executable, or 0 where there is no Java."""
    try:
        version = re.search(
            r'version "(\d+)', subprocess.run([java, "-version"], capture_output=True, text=True).stderr
        )
    except OSError:
        return 0
    return int(version[1]) if version else 0


if __name__ == "__main__":
    sys.exit(missing_java())
