"""Rechecks every step of a chain that has just been run."""

from brood_spark.core.settings import OVERSAMPLERS, Settings
from brood_spark.sampling.audit.added import Rounding, audit_added
from brood_spark.sampling.audit.brood import audit_brood
from brood_spark.sampling.audit.dropped import audit_dropped
from brood_spark.sampling.audit.rounds import audit_rounds
from brood_spark.sampling.audit.surroundings import Audit
from brood_spark.sampling.cleaners import cleaned_classes
from brood_spark.sampling.facts import BroodFacts
from brood_spark.sampling.methods import Resampled
from brood_spark.sampling.quotas import Quotas
from brood_spark.sampling.repeated import RoundQuotas


def audit_chain(result: Resampled, settings: Settings, wanted: int) -> list[tuple[str, Audit]]:
    """Rechecks about `wanted` rows of each step, and returns each method with its audit."""
    audits = []
    oversampled = False
    for method, table, outcome in result.steps:
        oversampled |= method in OVERSAMPLERS
        if isinstance(outcome, Quotas):
            cleaned = cleaned_classes(table, settings.undersample, oversampled)
            if isinstance(outcome, RoundQuotas):
                audit = audit_rounds(table, outcome, method, settings.undersample, cleaned, wanted)
            else:
                audit = audit_dropped(table, outcome, method, settings.undersample, cleaned, wanted)
            audits.append((method, audit))
        elif isinstance(outcome.facts, BroodFacts):
            audits.append((method, audit_brood(table, outcome.rows, settings, outcome.facts, wanted)))
        elif outcome.count:
            audits.append((method, audit_added(table, outcome.rows, method, settings, wanted, Rounding())))
    return audits
