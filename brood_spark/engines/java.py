"""Whether Spark will find a Java that it can use. `make` runs this file before it installs anything."""

import os
import re
import subprocess
import sys


def missing_java() -> str | None:
    """One line that says what to install, or None."""
    home = os.environ.get("JAVA_HOME")
    try:
        java = os.path.join(home, "bin", "java") if home else "java"
        found = re.search(r'version "(\d+)', subprocess.run([java, "-version"], capture_output=True, text=True).stderr)
    except OSError:
        found = None
    if found and int(found[1]) >= 17:
        return None
    return (
        f"Spark needs Java 17 or later{' in JAVA_HOME' if home else ''}. Install it with "
        "`sudo apt install default-jre-headless` or `brew install --cask temurin@21`."
    )


if __name__ == "__main__":
    sys.exit(missing_java())
