"""Describes a trained model to MLflow, as a pyfunc with a loader module and no pickles."""

import importlib.metadata
import tempfile
import warnings
from pathlib import Path

import mlflow.pyfunc
import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType, Array

from brood_spark.model.pipeline import Pipeline
from brood_spark.publishing.bundle import package_files

LOADER = "brood_spark.api.pyfunc"
# What loading and scoring import.
LIBRARIES = ("joblib", "numpy", "pandas", "psutil", "pyarrow", "scipy", "threadpoolctl", "xgboost")


def save_pyfunc(model: Pipeline, folder: Path) -> None:
    """Writes the MLflow pyfunc, with a copy of this package's code.

    The model's own files are not written here, and go into the same folder.
    """
    with tempfile.TemporaryDirectory() as code, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # an example would store real rows
        for name, content in package_files():
            Path(code, name).parent.mkdir(parents=True, exist_ok=True)
            Path(code, name).write_bytes(content)
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=LOADER,
            code_paths=[str(Path(code, "brood_spark"))],
            signature=_signature(model),
            pip_requirements=_requirements(),
        )


def _requirements() -> list[str]:
    """Pins the installed libraries. Left to itself, MLflow adds its full package, whose bounds may exclude these."""
    distributions = importlib.metadata.packages_distributions()  # `xgboost` may come from xgboost-cpu
    pins = [f"{distributions.get(name, [name])[0]}=={importlib.import_module(name).__version__}" for name in LIBRARIES]
    return [f"mlflow-skinny=={mlflow.__version__}", *pins]


def _signature(model: Pipeline) -> ModelSignature:
    """Returns the model's MLflow signature, whose inputs take any type.

    The model checks its inputs' types itself. MLflow would refuse int64 as a double, and a category as text.
    """
    return ModelSignature(
        inputs=Schema([ColSpec(AnyType(), name) for name in model.needed_columns]),
        outputs=Schema([ColSpec(_type_of(field.type), field.name) for field in model.added_schema()]),
        params=ParamSchema([ParamSpec("accept_drift", DataType.boolean, False)]),
    )


def _type_of(kind: pa.DataType) -> DataType | Array:
    if pa.types.is_list(kind):
        return Array(_type_of(kind.value_type))
    if pa.types.is_boolean(kind):
        return DataType.boolean
    if pa.types.is_integer(kind):
        return DataType.long
    return DataType.double if pa.types.is_floating(kind) or pa.types.is_decimal(kind) else DataType.string
