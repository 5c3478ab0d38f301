"""What the command prints when a step fails. tests/deployment does the same with real disks and JVMs."""

import errno
import os
import sys

import pytest

from brood_spark.cli import commands, main
from brood_spark.core.progress import log
from brood_spark.engines.java import missing_java
from brood_spark.errors import InputError

URL = "jdbc:x://db/pay;pwd=Hunter22"


@pytest.fixture
def printed(monkeypatch, capsys):
    """The exit status and all the text of a command that raises `error`."""

    def run(error, *arguments):
        def app(*_, **__):
            log.warning("Retrying after %s", error)
            print(error, file=sys.stderr)
            print(error)
            raise error

        monkeypatch.setattr(commands, "app", app)
        with pytest.raises(SystemExit) as stop:
            main(["train", *map(str, arguments)])
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        ["--input", URL],
        [f"--output={URL}"],
        [URL],
        ["--set", f"mlflow.tracking_uri={URL}"],
        ["--set=read.anything=Hunter22"],
        ["--set", 'read={sfPassword="Hunter22"}'],
        ["--config", "job.toml"],
    ],
)
def test_no_message_log_line_or_stack_trace_shows_a_secret(printed, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text('unknown = 1\n[read]\npassword = "Hunter22"')
    for kind, expected in ((InputError, 2), (RuntimeError, 1)):
        status, text = printed(kind(f"No driver for {URL}"), *arguments)
        assert (status, text.count("No driver for jdbc:x://db/pay;"), "Hunter22" in text) == (expected, 4, False)
        assert ("Traceback" in text) == (kind is RuntimeError)


def test_a_refused_setting_does_not_show_its_secret(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--set", f'output=["{URL}"]'])
    assert "cannot be ['jdbc:x://db/pay;***']" in capsys.readouterr().err


def test_a_full_disk_is_one_line(printed):
    wrapped = InputError("Cannot write")
    wrapped.__cause__ = OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
    for error in (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), wrapped):
        status, text = printed(error)
        assert (status, "Traceback" in text) == (1, False)
        assert text.splitlines()[-1].startswith("Error: A disk or its quota is full")


@pytest.mark.parametrize(
    ("java", "spark", "advice"),
    [
        ("17.0.15", "3.5.10", None),
        ("21.0.2", "4.0.0", None),
        ("21.0.2", "3.5.10", "Point JAVA_HOME at Java 17"),
        ("1.8.0_402", "4.0.0", "needs Java 17 or later"),
    ],
)
def test_java_must_suit_spark(java, spark, advice, tmp_path, monkeypatch):
    (program := tmp_path / "bin" / "java").parent.mkdir()
    program.write_text(f"#!/bin/sh\necho 'openjdk version \"{java}\"' >&2\n")
    program.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert advice in missing_java(spark) if advice else missing_java(spark) is None
