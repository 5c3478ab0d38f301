"""Cleaners drop rows by the classes of their nearest rows: Tomek links, edited neighbours and the cleaning rule.

Most rows of the largest class are far from any other class. No cleaner searches for the neighbours of those.
"""

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.labels import class_number
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Settings, Undersample
from brood_spark.sampling.cells import Cell, Cells
from brood_spark.sampling.exchange import Askers, Neighbours, Surrounded, among, ask, of_classes
from brood_spark.sampling.quotas import Quotas, Tally
from brood_spark.sampling.screening import Screened, screened
from brood_spark.sampling.table import Table


def cleaned_classes(table: Table, settings: Undersample, after_oversampler: bool = False) -> np.ndarray:
    """Flags the classes (classes,) that may lose rows."""
    numbers = np.arange(len(table.classes))
    if settings.classes:
        return np.isin(numbers, [class_number(name, table.classes, "undersample.classes") for name in settings.classes])
    return (numbers != table.smallest) | after_oversampler


def clean(table: Table, method: str, cleaned: np.ndarray, settings: Settings) -> Quotas:
    """Runs `tomek`, `enn` or `ncr` on the `cleaned` (classes,) classes, and returns which rows stay."""
    going = []
    if np.count_nonzero(table.survey.counts) > 1:
        cells = cells_of(table, settings)
        k = min(settings.undersample.k, table.survey.size - 1)
        if method == "tomek":
            going.append(_linked(table, cells, cleaned))
        else:
            vote = settings.undersample.vote or method == "ncr"
            going.append(_edited(cells, int(table.survey.counts.argmax()), cleaned, k, vote))
        if method == "ncr":
            going.append(misleading(table, cells, large_classes(table, cleaned, settings.undersample), k))
    return Quotas.without(Tally.concat(going), len(cleaned))


def cells_of(table: Table, settings: Settings) -> Cells:
    cells = Cells.of(table.rows, table.space, table.survey.size, settings.engine.cell_rows, table.survey.distinct)
    return cells.holding(cells.blocks)


def large_classes(table: Table, cleaned: np.ndarray, settings: Undersample) -> np.ndarray:
    counts = table.survey.counts
    return cleaned & (counts > counts[table.smallest] * settings.threshold)


def winners(labels: np.ndarray) -> np.ndarray:
    """Returns the commonest label in each row of (m, k); of equally common ones, the lowest."""
    labels = np.sort(labels, axis=1)
    votes = np.column_stack([(labels == column[:, None]).sum(axis=1) for column in labels.T])
    return labels[np.arange(len(labels)), votes.argmax(axis=1)]


def _linked(table: Table, cells: Cells, cleaned: np.ndarray) -> Tally:
    """Finds the rows of the `cleaned` classes that are in a Tomek link.

    A link has a row outside the largest class, so the search starts from those, and then covers only their nearest
    rows.
    """

    def pointing_abroad(answer: Surrounded) -> Tally:
        rows, near = answer
        return Tally.of(rows, near.rows.identity()[near.index[:, 0]]).take(near.labels[:, 0] != rows.label)

    def arrows(askers: Askers) -> Tally:
        answers: Blocks[Surrounded] = ask(cells, Neighbours(1, with_values=False), askers)
        return Tally.concat(answers.map(pointing_abroad).collect())

    outward = arrows(of_classes(np.delete(np.arange(len(cleaned)), table.survey.counts.argmax())))
    if not len(outward.identity):
        return outward
    both = Tally.concat([outward, arrows(among(np.setdiff1d(outward.value, outward.identity)))])
    both = both.take(np.argsort(both.identity))
    partner = np.minimum(np.searchsorted(both.identity, both.value), len(both.identity) - 1)
    mutual = (both.identity[partner] == both.value) & (both.value[partner] == both.identity)
    # The partner's nearest row is one copy, so one copy goes.
    return both._replace(value=np.ones_like(both.copies)).take(mutual & cleaned[both.label])


def misleading(table: Table, cells: Cells, large: np.ndarray, k: int) -> Tally:
    """Finds the neighbours, in the `large` classes, of the smallest class's rows that a vote misclassifies.

    As in imbalanced-learn, the voters are the row itself and its k - 1 nearest.
    """

    def of_misjudged(answer: Surrounded) -> Tally:
        rows, near = answer
        misjudged = winners(np.column_stack([rows.label, near.labels[:, :-1]])) != rows.label
        neighbours = Tally.of_neighbours(near[misjudged])
        return neighbours.take(large[neighbours.label]).highest()

    answers: Blocks[Surrounded] = ask(cells, Neighbours(k, with_values=False), of_classes(np.array([table.smallest])))
    return Tally.concat(answers.map(of_misjudged).collect())


def outvoted(cells: Cells, askers: Askers, k: int, vote: bool) -> Tally:
    """Finds the `askers` whose k nearest rows do not all share their class or, with `vote`, vote for another."""

    def going(answer: Surrounded) -> Tally:
        rows, near = answer
        stays = winners(near.labels) == rows.label if vote else (near.labels == rows.label[:, None]).all(axis=1)
        return Tally.of(rows, rows.copies).take(~stays)

    answers: Blocks[Surrounded] = ask(cells, Neighbours(k, with_values=False), askers)
    return Tally.concat(answers.map(going).collect())


def _edited(cells: Cells, largest: int, cleaned: np.ndarray, k: int, vote: bool) -> Tally:
    """Finds the rows that edited nearest neighbours drops."""

    def doubtful(cell: Cell) -> Rows:
        asking = cleaned[cell.rows.label]
        for shielded, _ in cell.shielded() if isinstance(cell, Screened) else ():
            asking[shielded] = False
        return cell.rows[asking]

    return outvoted(screened(cells, largest, k, vote) if cleaned[largest] else cells, doubtful, k, vote)
