"""Rechecks a cleaner that ran in rounds. Each round must be edited nearest neighbours on the rows that were left."""

from collections import Counter
from dataclasses import replace

import numpy as np

from brood_spark.core.settings import Undersample
from brood_spark.sampling.audit.dropped import audit_dropped
from brood_spark.sampling.audit.surroundings import Audit
from brood_spark.sampling.quotas import Quotas
from brood_spark.sampling.repeated import RoundQuotas, neighbours_by_round
from brood_spark.sampling.table import Table

AUDITED_ROUNDS = 3  # the first, the last and some between them


def audit_rounds(
    table: Table, quotas: RoundQuotas, method: str, settings: Undersample, cleaned: np.ndarray, wanted: int
) -> Audit:
    """Rechecks about `wanted` rows in each of a few rounds, and that the cleaner did not stop early."""
    neighbours = neighbours_by_round(method, settings)
    faults = Counter({f"rounds that {method} left out": int(_stopped_early(table, quotas, method, len(neighbours)))})
    rows = 0
    for number in np.unique(np.linspace(0, quotas.rounds - 1, min(AUDITED_ROUNDS, quotas.rounds), dtype=int)):
        (left,) = _dropping(quotas, quotas.dropped_in < number).applied([table.rows])
        of_round = _dropping(quotas, quotas.dropped_in == number)
        round_settings = replace(settings, k=neighbours[number])
        audit = audit_dropped(table.narrowed(left), of_round, method, round_settings, cleaned, wanted)
        rows += audit.rows
        faults.update(audit.faults)
    return Audit(rows, dict(faults))


def _dropping(quotas: Quotas, which: np.ndarray) -> Quotas:
    """Returns quotas that drop only some of the listed rows."""
    return replace(quotas, listed=quotas.listed[which], quotas=quotas.quotas[which])


def _stopped_early(table: Table, quotas: RoundQuotas, method: str, most_rounds: int) -> bool:
    before = table.survey.counts
    after = before - quotas.dropped
    others = (before > 0) & (np.arange(len(before)) != table.smallest)
    too_small = (after[others] < before[table.smallest]).any()
    converged = method == "repeated_enn" and not (quotas.dropped_in == quotas.rounds - 1).any()
    return bool(others.any() and not (quotas.rounds == most_rounds or converged or too_small))
