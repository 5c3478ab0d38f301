"""What reaches the terminal."""

import io

import pytest

import brood_spark
from brood_spark.cli.scrubbing import scrubbed_streams
from brood_spark.core.progress import log
from brood_spark.errors import LONGEST_MESSAGE, InputError
from tests.data import payments


def test_the_summary_names_what_was_left_out_unasked(cli, tmp_path):
    table = payments(300).assign(**{"row_id": range(300), "red\x1b[31m": None, "day": "2026-01-31"})
    table.to_parquet(tmp_path / "a.parquet")
    job = {"input": tmp_path / "a.parquet", "label": "label", "method": "none", "output": tmp_path / "out"}
    shown = cli("resample", **job, exclude="noise").out
    assert "(numbers the rows): 'row_id'" in shown and "(date or time): 'day'" in shown
    assert r"(all null): 'red\x1b[31m'" in shown and "noise" not in shown


def test_control_characters_are_spelt_out(caplog, monkeypatch):
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    log.warning("The column %s", "a\x1b]0;title\x07\r")
    assert caplog.messages[0] == str(InputError("The column a\x1b]0;title\x07\r.")).removesuffix(".")
    assert caplog.messages[0] == r"The column a\x1b]0;title\x07\r"


def test_a_long_message_keeps_its_cause_and_its_remedy():
    message = str(InputError(f"The cause is {'password ' * 50_000}here. Do this."))
    assert len(message) <= LONGEST_MESSAGE
    assert set(message.split()) == {"The", "cause", "is", "password", "…", "here.", "Do", "this."}


def test_labels_in_place_of_their_name_are_not_repeated():
    table = payments(300)
    with pytest.raises(InputError, match=r"^`label` is the name of a column, and got a Series\. \D+$"):
        brood_spark.train(table.drop(columns="label"), table.label)


def test_a_stream_that_lacks_a_character_fails_nothing(monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    with scrubbed_streams([]):
        print("Łódź", end="")
    assert stream.buffer.getvalue() == b"\\u0141\xf3d\\u017a"
