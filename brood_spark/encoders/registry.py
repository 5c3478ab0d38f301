"""Every kind of column that an encoder can hold. `auto` adds what each kind's `derive` gives."""

from brood_spark.encoders import arithmetic, combinations, counts, dates, deviations, levels, paper
from brood_spark.encoders.column import Column

COLUMN_KINDS: list[type[Column]] = [
    levels.NativeCodes,
    levels.Evidence,
    paper.NullEvidence,
    counts.LevelCount,
    deviations.Deviation,
    dates.DatePart,
    combinations.Combination,
    arithmetic.Arithmetic,
]
