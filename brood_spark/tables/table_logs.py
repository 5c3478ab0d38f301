"""Recognises folders that have a transaction log. Their files include deleted rows, so the log must decide."""

import json
import re
from collections.abc import Collection
from urllib.parse import unquote

from brood_spark.engines.files import Files, shown
from brood_spark.errors import InputError

DELTA_LOG = "_delta_log"
SINK_LOG = "_spark_metadata"
MARKERS = (DELTA_LOG, ".hoodie", "metadata", SINK_LOG)  # the names to look for in a folder
_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[\w-]+)(\.gz)?\.metadata\.json(\.gz)?")
_HIVE_ACID_FOLDER = re.compile(r"(delete_)?delta_\d{7,}_\d{7,}(_\w+)?")


def refuse_logged_table(system: Files, folder: str, names: Collection[str]) -> None:
    """Refuses the folder of a Delta, Hudi, Iceberg or transactional Hive table, given the `names` in it."""
    if DELTA_LOG in names:
        kind = "a Delta"
        remedy = "Name that folder itself, with --format delta if it is remote"
    elif ".hoodie" in names:
        kind = "a Hudi"
        remedy = "Name that folder with --format hudi"
    elif "metadata" in names and any(map(_ICEBERG_METADATA.fullmatch, system.listed(f"{folder}/metadata"))):
        kind = "an Iceberg"
        remedy = "Name it as table:catalog.db.name, or name that folder with --format iceberg"
    elif any(map(_HIVE_ACID_FOLDER.fullmatch, names)):
        kind = "a transactional Hive"
        remedy = "Export its rows with Hive"
    else:
        return
    raise InputError(
        f"{shown(folder)} is {kind} table, whose files include deleted rows. {remedy}, and choose rows with --where."
    )


def committed_names(system: Files, sink: str) -> set[str]:
    """Returns the names of the files that a streaming sink's log has committed.

    The log has a file for each batch, and one that ends in `.compact` repeats all before it. Spark gives every data
    file a unique name, so the names still hold after the folder has moved.
    """
    folder = f"{sink}/{SINK_LOG}"
    batches = {
        int(name.split(".")[0]): name for name in system.listed(folder) if re.fullmatch(r"\d+(\.compact)?", name)
    }
    first = max((number for number, name in batches.items() if name.endswith(".compact")), default=0)
    committed = set()
    try:
        for number in range(first, max(batches, default=-1) + 1):
            _version, *lines = system.read(f"{folder}/{batches[number]}").splitlines()
            entries = (entry for entry in map(json.loads, lines) if entry.get("action", "add") == "add")
            committed |= {unquote(entry["path"].rpartition("/")[2]) for entry in entries}
    except (KeyError, ValueError) as error:
        raise InputError(
            f"The log of the streaming sink {shown(sink)} is incomplete or damaged, so its files cannot be told from "
            f"those of failed batches. Restore {SINK_LOG}."
        ) from error
    return committed
