"""Compiled loops over rows that are sorted by entity and time.

A window is the rows `starts[i]:stops[i]`. Neither bound ever decreases with i, so each loop takes linear time.
"""

import numpy as np

from brood_spark.core.compiled import inlined, kernel

MOST_PARTS = 2200  # of an exact sum: no two share a bit, and doubles span 2,098 bits


@kernel
def order_by_group(groups: np.ndarray, by_time: np.ndarray, next_place: np.ndarray, order: np.ndarray) -> None:
    """Fills `order` with a stable counting sort of the rows `by_time`. `next_place` starts at each group's first."""
    for row in by_time:
        group = groups[row]
        order[next_place[group]] = row
        next_place[group] += 1


@kernel
def first_within(groups: np.ndarray, times: np.ndarray, asked: np.ndarray, age: int, places: np.ndarray) -> None:
    """Finds, for each asked row, the first row of its group that is at most `age` older."""
    place = 0
    for i, row in enumerate(asked):
        group = groups[row]
        oldest = times[row] - age
        while groups[place] < group or times[place] < oldest:
            place += 1
        places[i] = place


@inlined
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """Returns the rounded sum and its exact error (Knuth)."""
    rounded = a + b
    b_share = rounded - a
    return rounded, (a - (rounded - b_share)) + (b - b_share)


@kernel
def _add_part(parts: np.ndarray, size: int, value: float) -> int:
    """Adds a value to the exact sum `parts[:size]`, and returns its new size (Shewchuk 1997, Grow-Expansion)."""
    kept = 0
    for i in range(size):
        value, error = _two_sum(value, parts[i])
        if error != 0:
            parts[kept] = error
            kept += 1
    if value != 0:
        parts[kept] = value
        kept += 1
    return kept


@kernel
def _rounded(parts: np.ndarray, size: int) -> float:
    """Returns the double that is nearest to the exact sum `parts[:size]`."""
    total = 0.0
    error = 0.0
    while size and error == 0:
        size -= 1
        total, error = _two_sum(total, parts[size])
    if size and (error < 0) == (parts[size - 1] < 0):  # the smaller parts break what looked like a tie
        beyond = total + 2 * error
        if beyond - total == 2 * error:
            return beyond
    return total


@kernel
def window_means(values: np.ndarray, starts: np.ndarray, stops: np.ndarray, parts: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` with each window's mean, without NaNs.

    The running sum is exact, so a value that has left the window leaves no trace. It is `high + low`, plus
    `parts[:size]` where two doubles cannot hold it.
    """
    start = stop = count = size = 0
    high = low = 0.0
    for i in range(len(out)):
        if starts[i] >= stop:
            start = stop = starts[i]
            count = size = 0
            high = low = 0.0
        while start < starts[i] or stop < stops[i]:
            if start < starts[i]:
                sign = -1
                value = -values[start]
                start += 1
            else:
                sign = 1
                value = values[stop]
                stop += 1
            if not np.isnan(value):
                count += sign
                high, error = _two_sum(high, value)
                low, error = _two_sum(low, error)
                if error != 0:
                    size = _add_part(parts, size, error)
        total = high + low
        if size:
            size = _add_part(parts, _add_part(parts, size, low), high)
            total = _rounded(parts, size)
            high = parts[size - 1] if size > 0 else 0.0
            low = parts[size - 2] if size > 1 else 0.0
            size = max(size - 2, 0)
        out[i] = total / count if count else np.nan


@kernel
def window_maxima(
    values: np.ndarray, starts: np.ndarray, stops: np.ndarray, queue: np.ndarray, out: np.ndarray
) -> None:
    """Fills `out` with each window's maximum, without NaNs. `queue` holds the rows that no later one exceeds."""
    head = tail = stop = 0
    for i in range(len(out)):
        for row in range(max(stop, starts[i]), stops[i]):
            if not np.isnan(values[row]):
                while tail > head and values[queue[tail - 1]] <= values[row]:
                    tail -= 1
                queue[tail] = row
                tail += 1
        stop = stops[i]
        while head < tail and queue[head] < starts[i]:
            head += 1
        out[i] = values[queue[head]] if head < tail else np.nan


@kernel
def window_levels(
    levels: np.ndarray, asked: np.ndarray, starts: np.ndarray, stops: np.ndarray, counts: np.ndarray, out: np.ndarray
) -> None:
    """Fills `out` (2, asked) with each window's rows of the asked row's level, and its different levels.

    A level of -1 is null. `counts` starts as a zero for each level.
    """
    start = stop = distinct = 0
    for i, row in enumerate(asked):
        for level in levels[start : min(starts[i], stop)]:
            if level >= 0:
                counts[level] -= 1
                distinct -= counts[level] == 0
        for level in levels[max(stop, starts[i]) : stops[i]]:
            if level >= 0:
                distinct += counts[level] == 0
                counts[level] += 1
        start = starts[i]
        stop = stops[i]
        out[0, i] = counts[levels[row]] if levels[row] >= 0 else 0
        out[1, i] = distinct


@kernel
def mark_unusual_text(data: np.ndarray, offsets: np.ndarray, unusual: np.ndarray) -> None:
    """Marks the UTF-8 strings that `level_name` might change: padded, not ASCII, like 7.0, or a short word."""
    for i in range(len(unusual)):
        start = offsets[i]
        stop = offsets[i + 1]
        has_digit = has_point = is_wide = False
        for place in range(start, stop):
            byte = data[place]
            has_digit |= 48 <= byte <= 57
            has_point |= byte == 46
            is_wide |= byte >= 128
        if is_wide or (stop - start <= 5 and not has_digit):
            unusual[i] = True
        else:
            unusual[i] = data[start] <= 32 or data[stop - 1] <= 32 or (has_point and data[stop - 1] == 48)
