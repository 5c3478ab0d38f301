"""What `mlflow.pyfunc.load_model` opens. Logged models record this module's path, so it never moves."""

from pathlib import Path

import pandas as pd

from brood_spark.api.model import TrainedModel
from brood_spark.model.storage import model_from


class Pyfunc:
    def __init__(self, model: TrainedModel) -> None:
        self.model = model

    def predict(self, rows: pd.DataFrame, params: dict[str, bool] | None = None) -> pd.DataFrame:
        """Scores the rows and returns only the columns that the model adds, as MLflow's tools expect."""
        scored = self.model.predict(rows, accept_drift=(params or {}).get("accept_drift", False))
        added = scored.iloc[:, rows.shape[1] :]
        return added.assign(**{name: added[name].map(list) for name in added if name.endswith("_novel_columns")})


def _load_pyfunc(folder: str) -> Pyfunc:
    return Pyfunc(TrainedModel(model_from(lambda name: Path(folder, name).read_bytes()), {}))
