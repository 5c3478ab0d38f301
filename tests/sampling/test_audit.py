"""The brute-force checks pass what the methods give, and catch methods that have been broken."""

from dataclasses import replace

import numpy as np
import pytest

from brood_spark.core.settings import OVERSAMPLERS, UNDERSAMPLERS, validated
from brood_spark.sampling import cleaners, exchange, near_miss
from brood_spark.sampling.audit.chain import audit_chain
from brood_spark.sampling.candidates import Rules
from tests.data import blobs, mixed
from tests.sampling.test_undersamplers import overlapping, run

SETTINGS = {"oversample.ratio": 0.5, "undersample.ratio": 0.8}
VARIANTS = [
    *((method, {}) for method in (*OVERSAMPLERS, *UNDERSAMPLERS, "smote+enn+rose", "undersample+brood")),
    ("near_miss", {"undersample.version": 2}),
    ("near_miss", {"undersample.version": 3}),
    ("borderline_smote", {"oversample.borderline": 2}),
]


def faults(X, y, method, settings, spoil=lambda result: result):
    result = spoil(run(X, y, method, 2, **SETTINGS | settings)[1])
    audits = audit_chain(result, validated({"method": method}, SETTINGS, settings), 36)
    assert all(audit.rows for _, audit in audits)
    return [name for _, audit in audits for name, count in audit.faults.items() if count]


@pytest.mark.parametrize(("method", "settings"), VARIANTS)
def test_true_rows_pass_among_ties_nulls_and_copies(method, settings):
    table = mixed()
    table.amount += 40 * (table.label == "late")
    assert faults(table.drop(columns="label"), table.label, method, settings) == []


@pytest.mark.parametrize("method", OVERSAMPLERS)
def test_moved_rows_are_caught(method):
    def moved(result):
        step = result.steps[0]
        rows = step.outcome.rows.map(lambda rows: rows.but(x=rows.x + (30 if method == "rose" else 0.3)))
        return replace(result, steps=(step._replace(outcome=replace(step.outcome, rows=rows)),))

    assert "do not follow" in faults(*blobs(), method, {}, moved)[0]


@pytest.mark.parametrize("method", ["smote", "distance_smote", "adasyn", "tomek", "enn", "ncr"])
def test_a_search_that_overlooks_other_cells_is_caught(method, monkeypatch):
    monkeypatch.setattr(exchange.Neighbours, "merge", lambda self, answer, which, reply: answer)
    assert faults(*overlapping(2), method, {"engine.cell_rows": 9})


@pytest.mark.parametrize("version", [1, 2, 3])
def test_near_miss_in_the_wrong_order_is_caught(version, monkeypatch):
    priority = near_miss.Priority.__call__
    monkeypatch.setattr(near_miss.Priority, "__call__", lambda self, rows: -priority(self, rows))
    assert faults(*overlapping(2), "near_miss", {"undersample.version": version, "undersample.shortlist_k": 9}) == [
        "rows that near_miss passed over"
    ]


def test_a_cleaner_that_drops_nothing_is_caught(monkeypatch):
    monkeypatch.setattr(cleaners, "winners", lambda labels: np.zeros(len(labels), int))
    assert faults(*overlapping(2), "enn", {"undersample.vote": True}) == ["rows that enn should have dropped"]


@pytest.mark.parametrize(("step", "fault"), [("cleared", "a real row"), ("settled", "an earlier sample")])
def test_a_broken_brood_is_caught(monkeypatch, step, fault):
    monkeypatch.setattr(Rules, step, lambda *given: given[-1].live)
    assert f"samples too close to {fault}" in faults(*blobs(300, 2), "brood", {"brood.dist_ood": 2})
