"""What the command says when it fails: one line where the cause is known, else the stack trace."""

import re
import traceback
from typing import NamedTuple

from brood_spark.engines.java import SPARK_3_NEEDS_OLDER_JAVA
from brood_spark.errors import InputError, printable

# Python, Arrow, the JVM and executors each wrap these in their own exceptions, so only the text is common to all.
_FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded|DiskSpace quota|No space available in any of")
_OLD_ARROW_ON_NEW_JAVA = "sun.misc.Unsafe or java.nio.DirectByteBuffer.<init>(long, int) not available"
FULL_DISK = (
    "A disk or its quota is full. Free space at --output and in the scratch folder, or move that with TMPDIR and "
    "SPARK_LOCAL_DIRS. An earlier result is kept."
)


class Failure(NamedTuple):
    status: int
    message: str


def explained(error: Exception) -> Failure:
    trace = "".join(traceback.format_exception(error)).rstrip()
    evidence = f"{trace}\n{_java_traces(error)}"
    if _FULL_DISK.search(evidence):
        return Failure(1, f"Error: {FULL_DISK}")
    if _OLD_ARROW_ON_NEW_JAVA in evidence:
        return Failure(2, f"Error: {SPARK_3_NEEDS_OLDER_JAVA}")
    if isinstance(error, InputError):
        return Failure(2, f"Error: {error}")
    return Failure(1, printable(trace))


def _java_traces(error: BaseException | None) -> str:
    """Returns the Java stack traces of an error and its causes.

    PySpark leaves them out of the text of the exceptions that it converts.
    """
    if error is None:
        return ""
    trace = getattr(error, "_stackTrace", None) or getattr(error, "stackTrace", None)  # Spark 4, and 3.5
    return f"{trace or ''}\n{_java_traces(error.__cause__)}"
