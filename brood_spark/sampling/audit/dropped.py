"""Rechecks which rows an undersampler kept. A row whose fate hangs on a tie is not judged."""

import numpy as np
from scipy.spatial.distance import cdist

from brood_spark.core.rows import Rows
from brood_spark.core.settings import CLEANERS, Undersample
from brood_spark.core.survey import sample
from brood_spark.sampling.audit.surroundings import TIES, Around, Audit, around, of_class, others_around
from brood_spark.sampling.quotas import ALL, Quotas
from brood_spark.sampling.table import Table
from brood_spark.sampling.undersample import wanted_sizes

STAYS, GOES, UNSURE = 0, 1, -1
EXHAUSTIVE_PAIRS = 200_000_000  # up to this many distances, every rare row's neighbours are found


def audit_dropped(
    table: Table, quotas: Quotas, method: str, settings: Undersample, cleaned: np.ndarray, wanted: int
) -> Audit:
    """Rechecks about `wanted` of the rows that an undersampler kept or dropped.

    `cleaned` (classes,) marks the classes that a cleaner may take rows from.
    """
    size = wanted // 3 + 1
    going = sample(table.rows.map(lambda rows: rows[quotas.of(rows) != ALL]), Rows.identity, size)
    staying = sample(table.rows.map(lambda rows: rows[quotas.of(rows) == ALL]), Rows.identity, size)
    rare = sample(of_class(table.rows, table.smallest), Rows.identity, size)
    if method in CLEANERS:
        # Rows that should have gone are found near the rare class.
        close = [near.rows[:1] for near in others_around(table.rows, table.space, rare, 1) if near]
        rows = Rows.concat([going, staying, *close]).collapsed()
        fates = _fates(table, rows, rare, method, settings, cleaned)
        went = quotas.of(rows) != ALL
        faults = {
            f"rows that {method} should have kept": int((went & (fates == STAYS)).sum()),
            f"rows that {method} should have dropped": int((~went & (fates == GOES)).sum()),
        }
        return Audit(int((fates != UNSURE).sum()), faults)
    sizes = wanted_sizes(table, settings)
    classes = len(sizes)
    kept = sum(quotas.applied([table.rows])[0].map(lambda rows: np.bincount(rows.label, minlength=classes)).collect())
    shortlisted = method == "near_miss" and settings.version == 3  # it may keep fewer
    surplus = np.maximum(kept - sizes, 0) if shortlisted else np.abs(kept - sizes)
    faults = {f"rows more or fewer than {method} should keep": int(surplus.sum())}
    if method == "near_miss":
        faults["rows that near_miss passed over"] = sum(
            _passed_over(table, quotas, label, going, rare, settings, size)
            for label in np.flatnonzero(sizes < table.survey.counts).tolist()
        )
    return Audit(len(going) + len(staying), faults)


def _fates(table: Table, rows: Rows, rare: Rows, method: str, settings: Undersample, cleaned: np.ndarray) -> np.ndarray:
    if method == "tomek":
        fates = _by_links(table, rows)
    else:
        vote = settings.vote or method == "ncr"
        neighbourhoods = others_around(table.rows, table.space, rows, settings.k)
        fates = np.array(
            [_by_neighbours(label, near, vote) for label, near in zip(rows.label, neighbourhoods, strict=True)]
        )
    if method == "ncr":
        counts = table.survey.counts
        exposed = (counts > counts[table.smallest] * settings.threshold)[rows.label] & (fates != GOES)
        misleading = _by_misjudged(table, rows, rare, settings.k)
        fates = np.where(exposed & (misleading != STAYS), misleading, fates)
    return np.where(cleaned[rows.label], fates, STAYS)


def _by_neighbours(label: int, near: Around | None, vote: bool) -> int:
    if near is None:
        return UNSURE
    if (near.rows.label == label).all():
        return STAYS
    if (nearest := near.certain()) is None:
        return UNSURE
    return STAYS if (np.bincount(nearest.label).argmax() == label if vote else all(nearest.label == label)) else GOES


def _by_links(table: Table, rows: Rows) -> np.ndarray:
    def partners(asking: Rows) -> list[Rows | None]:
        return [near and near.certain() for near in others_around(table.rows, table.space, asking, 1)]

    fates = np.full(len(rows), UNSURE)
    known = {i: partner for i, partner in enumerate(partners(rows)) if partner is not None}
    abroad = {i: partner for i, partner in known.items() if partner.label[0] != rows.label[i]}
    fates[list(known.keys() - abroad.keys())] = STAYS
    for i, back in zip(abroad, partners(Rows.concat([rows[:0], *abroad.values()])), strict=True):
        if back is not None:
            fates[i] = GOES if back.identity()[0] == rows.identity()[i] else STAYS
    return fates


def _by_misjudged(table: Table, rows: Rows, rare: Rows, k: int) -> np.ndarray:
    """Tells for each row whether it is a neighbour of a misclassified rare row: GOES, STAYS or UNSURE.

    A sample of the rare rows can only say yes.
    """
    count = int(table.survey.counts[table.smallest])
    exhaustive = count * table.survey.size <= EXHAUSTIVE_PAIRS
    if exhaustive:
        rare = sample(of_class(table.rows, table.smallest), Rows.identity, count)
    neighbourhoods = others_around(table.rows, table.space, rare, k)
    fates = np.full(len(rows), STAYS if exhaustive and all(neighbourhoods) else UNSURE)
    identities = rows.identity()
    for near in filter(None, neighbourhoods):
        voters = near.certain(k - 1)
        neighbours = near.certain()
        if voters is not None and np.bincount([table.smallest, *voters.label]).argmax() == table.smallest:
            continue
        if voters is None or neighbours is None:
            fates[np.isin(identities, near.rows.identity()) & (fates == STAYS)] = UNSURE
        else:
            fates[np.isin(identities, neighbours.identity())] = GOES
    return fates


def _passed_over(
    table: Table, quotas: Quotas, label: int, going: Rows, rare: Rows, settings: Undersample, size: int
) -> int:
    """Counts the sampled rows of a class that NearMiss dropped although they rank before one that it kept."""
    members = of_class(table.rows, label)
    staying = sample(members.map(lambda rows: rows[quotas.of(rows) > 0]), Rows.identity, size)
    if settings.version == 3:
        listed = (near and near.certain() for near in around(members, table.space, rare, settings.shortlist_k))
        going = Rows.concat([going[:0], *(rows for rows in listed if rows is not None)])
    going = going[(going.label == label) & (quotas.of(going) == 0)]
    space = table.space
    points = space.standardise(np.vstack([staying.x, going.x]))
    k = min(settings.k, int(table.survey.counts[table.smallest]))
    sign = -1 if settings.version == 2 else 1  # the farthest come first

    def first(rows: Rows) -> np.ndarray:
        return np.sort(sign * cdist(points, space.standardise(rows.x)))[:, :k]

    distances = of_class(table.rows, table.smallest).map(first).reduce(lambda a, b: np.sort(np.hstack([a, b]))[:, :k])
    priorities = np.abs(distances).mean(axis=1) * (-1 if settings.version == 3 else 1)
    last = priorities[: len(staying)].max(initial=-np.inf)
    return int((priorities[len(staying) :] + TIES * np.abs(priorities[len(staying) :]) < last).sum())
