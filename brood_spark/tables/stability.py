"""Notices an input that gives other rows when it is read again, as a job must do."""

import numpy as np
import pyarrow as pa

from brood_spark.errors import InputError
from brood_spark.tables.hashes import column_hashes, hash_sums
from brood_spark.tables.profile import Profile, total
from brood_spark.tables.source import Source

_REMEDY = (
    "It is read more than once, and a random value, the current time, a limit or a live table can change in between. "
    "Write it to files first, or pass df.cache() or df.localCheckpoint()."
)


def changed_columns(source: Source, profile: Profile) -> list[str]:
    """Reads the source once more, and returns the columns whose values differ from the profile's."""

    def sums_of(table: pa.Table) -> np.ndarray:
        return np.append(hash_sums(column_hashes(table)), np.int64(len(table)))

    sums = total(source.batches().map(sums_of))
    if sums is None or sums[-1] != profile.rows:
        rows = 0 if sums is None else sums[-1]
        raise InputError(f"The input gave {profile.rows:,} rows, and {rows:,} when it was read again. {_REMEDY}")
    return [name for name, same in zip(source.names, sums[:-1] == profile.column_sums, strict=True) if not same]


def changing_column(name: str) -> InputError:
    return InputError(f"The input gave other values of {name!r} when it was read again. {_REMEDY}")
