"""The benchmarks' tables: public ones from a folder, and two generated families."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

FILE_ROWS = 250_000


def generated(name: str, rows: int, d: int = 30, part: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """1% positives. `latent` lies near a curved sheet of 6 dimensions; `isotropic` has nothing to prune."""
    random = np.random.default_rng([1, part])
    y = (random.random(rows) < 0.01).astype(int)
    if name == "isotropic":
        return random.normal(size=(rows, d)) + 0.3 * y[:, None], y
    hidden, mixing = random.normal(size=(rows, 6)) + 0.7 * y[:, None], np.random.default_rng(0).normal(size=(6, d))
    return np.tanh(hidden @ mixing / 3) + 0.1 * random.normal(size=(rows, d)), y


@dataclass(frozen=True)
class Data:
    public: Path
    work: Path
    peers: Path | None = None  # the Python of an environment for AutoGluon, whose pins clash with ours

    def arrays(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A million generated rows, or a large public table with medians for nulls."""
        if name in ("latent", "isotropic"):
            parts = [generated(name, FILE_ROWS, part=part) for part in range(4)]
            return np.vstack([X for X, _ in parts]), np.concatenate([y for _, y in parts])
        table = pd.read_parquet(self.public / "large" / f"{name}.parquet")
        y = table.pop("label").to_numpy()
        return np.ascontiguousarray(table.fillna(table.median()).to_numpy(float)), y

    def written(self, name: str, X: np.ndarray, y: np.ndarray, part: int = 0) -> str:
        (folder := self.work / name).mkdir(parents=True, exist_ok=True)
        pd.DataFrame(X).add_prefix("x").assign(label=y).to_parquet(folder / f"{part}.parquet", use_dictionary=False)
        return str(folder)

    def parquet(self, name: str, millions: int) -> str:
        folder = f"{name}-{millions}M"
        for part in range(4 * millions):
            if not (self.work / folder / f"{part}.parquet").exists():
                self.written(folder, *generated(name, FILE_ROWS, part=part), part)
        return str(self.work / folder)
