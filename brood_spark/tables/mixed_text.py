"""Decides what a column of text is in which some cells are numbers and others are not."""

import re

from brood_spark.tables.cell_kinds import NUMBERS, WHOLE
from brood_spark.tables.profile import EXAMPLES, ColumnProfile

MOST_WHOLE_BANDS = EXAMPLES - 1  # different numbers, as in 1, 2, 3 and >4
MOST_FRACTIONAL_BANDS = 10
MOST_WORDS_FOR_MISSING = 10  # different ones, such as `unknown` and `none`
FEWEST_LETTERED_CODES = 3  # fewer may be typing errors
RARE_WORDS = 0.05  # as a share of the cells

_LETTERED_CODE = re.compile(r"[a-z]{1,3}-?\d[\w. -]*")  # V26, E885.1
_QUANTITY = re.compile(r"(?:[<>~≤≥≈]=?|ca\.?|approx\.?|about) ?-?[\d.,]+.*|-?[\d.,]+(?: \D+|[^\W\d]{2,}|[km*+])")


def is_measurement(column: ColumnProfile) -> bool:
    """Tells a measurement with stray words in it from codes, bands and names of which some look like numbers."""
    numbers = [seen for kind, seen in column.kinds.items() if kind in NUMBERS | {"code", "dressed"}]
    others = [seen for kind, seen in column.kinds.items() if kind not in NUMBERS | {"code", "dressed"}]
    if not others:
        return True
    number_cells = sum(seen.cells for seen in numbers)
    other_cells = sum(seen.cells for seen in others)
    different_numbers = sum(len(seen.examples) for seen in numbers)
    fractions = bool(column.kinds.keys() & NUMBERS - WHOLE)
    if different_numbers <= (MOST_FRACTIONAL_BANDS if fractions else MOST_WHOLE_BANDS):
        return other_cells < number_cells < 2 * different_numbers  # a table too short for its numbers to repeat

    seldom_repeats = column.tally is None or 2 * len(column.tally) > column.present
    if fractions and seldom_repeats and other_cells < RARE_WORDS * column.present:
        return True
    words = column.kinds["word"].examples if "word" in column.kinds else ()
    names = [word for word in words if not _QUANTITY.fullmatch(word)]
    lettered_codes = [name for name in names if _LETTERED_CODE.fullmatch(name)]
    if len(names) > MOST_WORDS_FOR_MISSING or len(lettered_codes) >= FEWEST_LETTERED_CODES:
        return False
    return other_cells < number_cells or sum(len(seen.examples) for seen in others) <= MOST_WORDS_FOR_MISSING
