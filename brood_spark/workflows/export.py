"""`export`: a model as one file for another runtime."""

from brood_spark.core.settings import Settings
from brood_spark.engines.base import Engine
from brood_spark.engines.files import contains, shown
from brood_spark.errors import InputError
from brood_spark.publishing.results import Result


def run(engine: Engine, settings: Settings) -> None:
    from brood_spark.model.onnx import to_onnx

    if settings.format != "onnx":
        raise InputError(f"--format cannot be {settings.format!r}. The one format is onnx.")
    stored = Result.at(engine, str(settings.model))
    files, path = engine.locate(str(settings.output))
    if contains(stored.folder, path):
        raise InputError(f"--output {shown(path)} lies in the model's folder. Choose another place.")
    if (entry := files.stat(path)) and (entry.folder or not settings.overwrite):
        remedy = "Name a file" if entry.folder else "Add --overwrite to replace it"
        raise InputError(f"--output {shown(path)} exists. {remedy}.")
    exported = to_onnx(stored.model())
    try:
        files.write(path, exported)
    except OSError as error:
        raise InputError(f"Cannot write --output {shown(path)}: {error}") from error
