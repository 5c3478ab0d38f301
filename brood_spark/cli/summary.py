"""The short summary on standard output."""

from typing import TYPE_CHECKING

from brood_spark.core.records import Json
from brood_spark.errors import printable

if TYPE_CHECKING:
    from brood_spark.workflows.demo import Queue
    from brood_spark.workflows.verify import Verification

_SHOWN = ("ap", "roc_auc", "dcg", "log_loss", "f1")


def _show(*parts: object, sep: str = " ") -> None:
    print(printable(sep.join(map(str, parts))))


def _left_out(report: Json) -> list[str]:
    """Names the columns that are no features although the user did not exclude them, in a line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in report.get("left_out", {}).items():
        if reason != "excluded":
            by_reason.setdefault(reason, []).append(repr(name))
    return [f"Not used as features ({reason}): {', '.join(names)}." for reason, names in by_reason.items()]


def print_summary(report: Json, folder: str) -> None:
    from brood_spark.report import words

    for column, cause in report.get("suspects", {}).items():
        _show(f"Suspect column {column!r}. {cause}")
    _show(words.headline(report), words.support(report), *words.findings(report), *report.get("notes", ()), sep="\n")
    for line in _left_out(report):
        _show(line)
    rows = {f"{standing['learner']} {standing['method']}": standing for standing in report.get("summary", ())}
    if report.get("metrics"):
        rows = words.compared(report)
    if rows:
        title = "On these rows" if report["command"] == "evaluate" else "On test rows"
        width = max(map(len, [*rows, title]))
        _show(f"\n{title:{width}}", *(f"{name:>9}" for name in _SHOWN))
        for name, metrics in rows.items():
            _show(f"{name:{width}}", *(f"{words.figure(metrics[key]):>9}" for key in _SHOWN))
        _show()
    positive = "" if report.get("positive") is None else f"Positive label: {report['positive']!r}. "
    _show(f"{positive}Report: {folder.rstrip('/')}/report.html")


def print_queue(queue: "Queue") -> None:
    _show(
        f"\nNext month brings {queue.known} frauds of the known kind, and {queue.new} of a kind that training never "
        f"held:\nsmall payments in the shop, dozens a day. With {queue.alerts} alerts, the frauds caught are:\n"
    )
    width = max(map(len, queue.caught))
    _show(f"{'':{width}} {'known':>7} {'new':>7}")
    for name, (known, new) in queue.caught.items():
        _show(f"{name:{width}} {known:7} {new:7}")
    _show(f"\nFor the new kind, _novel_columns most often names {queue.named!r}.")


def print_verification(result: "Verification") -> None:
    faults = [f"  {count:,} {fault}" for fault, count in result.faults.items() if count]
    _show("Verification FAILED:" if faults else "Verification passed.", *faults, sep="\n")
    for method, audit in result.audits:
        if method == "brood":
            _show(
                f"brood: every sample was looked up by query. Brute force rechecked {audit.candidates:,} candidates, "
                f"of {audit.rows:,} among {result.report['brood']['queries']:,} queries."
            )
        else:
            _show(f"{method}: {audit.rows:,} rows were rechecked.")
    _show("verify.queries sets how many." if result.audits else "Only the row counts were checked.")
