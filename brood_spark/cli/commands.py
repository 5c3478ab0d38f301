"""The commands. Spark and the numeric stack load only once the arguments are known to be good."""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from brood_spark import __version__
from brood_spark.cli.options import with_settings
from brood_spark.cli.summary import print_queue, print_summary, print_verification
from brood_spark.core.settings import Settings

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_READING = ("format", "where", "overwrite", "master")
_SPLITTING = ("split_column", "group", "time", "entity", "label_delay")
_FITTING = ("positive", "id", "exclude", "weight", *_SPLITTING, "seed", *_READING)
_REQUIRED = ("input", "label", "output")


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, typer.Option("--version", help="Print the version")] = False) -> None:
    """Exact resampling for imbalanced tables, in one process or on Apache Spark, followed by XGBoost."""
    if version:
        print(__version__)
        raise typer.Exit


def _run(command: str, settings: Settings) -> None:
    from brood_spark.publishing.output import AlreadyDone
    from brood_spark.workflows.engines import engine_for

    with engine_for(settings) as engine:
        try:
            report = importlib.import_module(f"brood_spark.workflows.{command}").run(engine, settings)
        except AlreadyDone as done:
            print("This is already done: the input, the settings and the version match. --overwrite reruns it.")
            report = done.report
    if command == "history":
        added = report["history_columns"]
        print(f"Added {len(added)} columns to {report['rows']['real']:,} rows.", *report["notes"], sep="\n")
        print(f"What each column holds: {str(settings.output).rstrip('/')}/report.json")
    else:
        print_summary(report, str(settings.output))


@app.command()
@with_settings(optional=("output", "method", "seed", "master"))
def demo(
    settings: Settings, log: Annotated[bool, typer.Option("--log", help="Start from a raw event log instead")] = False
) -> None:
    """Resample a made-up fraud table, train on it, and meet a new kind of fraud. Writes to brood-demo/ by default."""
    from brood_spark.workflows import demo, demo_log
    from brood_spark.workflows.engines import engine_for

    if log:
        with engine_for(settings, inputs=()) as engine:
            trained = demo_log.run(engine, settings)
        print_summary(trained.report, trained.folder)
        print("\nAverage precision on the three weeks that follow:")
        print(*(f"{name:40} {precision:.3f}" for name, precision in trained.precisions.items()), sep="\n")
        return
    with engine_for(settings, inputs=()) as engine:
        shown = demo.run(engine, settings)
    for folder, report in shown.reports.items():
        print_summary(report, folder)
    print_queue(shown.queue)


@app.command()
@with_settings(_REQUIRED, ("method", "output_table", *_FITTING))
def resample(settings: Settings) -> None:
    """Write the table with artificial rows added."""
    _run("resample", settings)


@app.command()
@with_settings(_REQUIRED, ("method", *_FITTING))
def train(settings: Settings) -> None:
    """Resample the training rows, train XGBoost, and test it beside plain XGBoost."""
    _run("train", settings)


@app.command()
@with_settings(("model", "input", "output"), ("history", "reasons", "output_table", *_READING))
def predict(settings: Settings) -> None:
    """Add a probability, a prediction and the guard's findings to every row."""
    _run("predict", settings)


@app.command()
@with_settings(
    ("model", "input", "output"),
    ("history", "segment", "against", "against_column", "label", "weight", "group", *_READING),
)
def evaluate(settings: Settings) -> None:
    """Measure a stored model on later rows: metrics, segments, drift, and a verdict against another model."""
    _run("evaluate", settings)


@app.command()
@with_settings(("input", "time", "entity", "output"), ("label", "label_delay", "positive", "id", "exclude", *_READING))
def history(settings: Settings) -> None:
    """Write an event log with columns from each entity's past."""
    _run("history", settings)


@app.command()
def export(
    model: Annotated[str, typer.Option(help="The output folder of train")],
    output: Annotated[str, typer.Option(help="The file to write")],
    format: Annotated[str, typer.Option(help="onnx")] = "onnx",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file")] = False,
) -> None:
    """Write a model as one file for another runtime."""
    from brood_spark.workflows import export
    from brood_spark.workflows.engines import engine_for

    settings = Settings(model=model, output=output, format=format, overwrite=overwrite)
    with engine_for(settings) as engine:
        export.run(engine, settings)
    print(f"Wrote {output}.")


@app.command()
@with_settings(_REQUIRED, ("methods", *_FITTING))
def compare(settings: Settings) -> None:
    """Cross-validate several methods, to see which helps, if any."""
    _run("compare", settings)


@app.command()
@with_settings(optional=("master",))
def verify(settings: Settings, folder: Annotated[str, typer.Argument(help="The --output of resample")]) -> None:
    """Recheck the rows that resample added and dropped, by brute force."""
    from brood_spark.workflows import verify

    with verify.engine_to_check(folder, settings) as engine:
        result = verify.run(engine, folder, settings)
    print_verification(result)
    raise typer.Exit(int(any(result.faults.values())))


@app.command()
def bundle(
    path: Annotated[
        Path, typer.Argument(help="A .zip for --py-files, or a .tar.gz of this environment for --archives")
    ],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file")] = False,
) -> None:
    """Build what spark-submit ships to the executors."""
    from brood_spark.publishing.bundle import build

    print(f"Wrote {path}. Pass it to spark-submit with: {build(path, overwrite)}")
