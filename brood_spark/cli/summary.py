"""The short summary on standard output."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from brood_spark.workflows.verify import Verification

_SHOWN = ("ap", "roc_auc", "dcg", "log_loss", "f1")


def print_summary(report: dict[str, Any], folder: str) -> None:
    from brood_spark.report import words

    print(words.headline(report), words.support(report), *report.get("notes", ()), sep="\n")
    rows = {f"{own['learner']} {own['method']}": own for own in report.get("summary", ())}
    if "metrics" in report:
        rows = {report["method"]: report["metrics"]["test"], "plain XGBoost": report["baseline"]["test"]}
    if rows:
        width = max(map(len, [*rows, "On test rows"]))
        print(f"\n{'On test rows':{width}}", *(f"{name:>9}" for name in _SHOWN))
        for name, metrics in rows.items():
            print(f"{name:{width}}", *(f"{metrics[key]:9.4f}" for key in _SHOWN))
        print()
    positive = "" if report.get("positive") is None else f"Positive label: {report['positive']!r}. "
    print(f"{positive}Report: {folder.rstrip('/')}/report.html")


def print_verification(result: "Verification") -> None:
    faults = [f"  {count:,} {fault}" for fault, count in result.faults.items() if count]
    print("Verification FAILED:" if faults else "Verification passed.", *faults, sep="\n")
    if result.audit is None:
        print("Only the row counts were checked: clearance and spacing are BROOD's.")
        return
    print(
        f"Every sample was looked up by query. Brute force rechecked {result.audit.candidates:,} candidates, of "
        f"{result.audit.queries:,} among {result.report['brood']['queries']:,} queries (verify.queries sets how many)."
    )
