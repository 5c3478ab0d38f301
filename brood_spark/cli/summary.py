"""The short summary on standard output."""

from typing import TYPE_CHECKING

from brood_spark.core.records import Json

if TYPE_CHECKING:
    from brood_spark.workflows.demo import Queue
    from brood_spark.workflows.verify import Verification

_SHOWN = ("ap", "roc_auc", "dcg", "log_loss", "f1")


def print_summary(report: Json, folder: str) -> None:
    from brood_spark.report import words

    for column, cause in report.get("suspects", {}).items():
        print(f"Suspect column {column!r}. {cause}")
    print(words.headline(report), words.support(report), *words.findings(report), *report.get("notes", ()), sep="\n")
    rows = {f"{standing['learner']} {standing['method']}": standing for standing in report.get("summary", ())}
    if report.get("metrics"):
        rows = words.compared(report)
    if rows:
        title = "On these rows" if report["command"] == "evaluate" else "On test rows"
        width = max(map(len, [*rows, title]))
        print(f"\n{title:{width}}", *(f"{name:>9}" for name in _SHOWN))
        for name, metrics in rows.items():
            print(f"{name:{width}}", *(f"{words.figure(metrics[key]):>9}" for key in _SHOWN))
        print()
    positive = "" if report.get("positive") is None else f"Positive label: {report['positive']!r}. "
    print(f"{positive}Report: {folder.rstrip('/')}/report.html")


def print_queue(queue: "Queue") -> None:
    print(
        f"\nNext month brings {queue.known} frauds of the known kind, and {queue.new} of a kind that training never "
        f"held:\nsmall payments in the shop, dozens a day. With {queue.alerts} alerts, the frauds caught are:\n"
    )
    width = max(map(len, queue.caught))
    print(f"{'':{width}} {'known':>7} {'new':>7}")
    for name, (known, new) in queue.caught.items():
        print(f"{name:{width}} {known:7} {new:7}")
    print(f"\nFor the new kind, _novel_columns most often names {queue.named!r}.")


def print_verification(result: "Verification") -> None:
    faults = [f"  {count:,} {fault}" for fault, count in result.faults.items() if count]
    print("Verification FAILED:" if faults else "Verification passed.", *faults, sep="\n")
    for method, audit in result.audits:
        if method == "brood":
            print(
                f"brood: every sample was looked up by query. Brute force rechecked {audit.candidates:,} candidates, "
                f"of {audit.rows:,} among {result.report['brood']['queries']:,} queries."
            )
        else:
            print(f"{method}: {audit.rows:,} rows were rechecked.")
    print("verify.queries sets how many." if result.audits else "Only the row counts were checked.")
