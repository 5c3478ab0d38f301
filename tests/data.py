"""Tables for tests."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is not here; it is public data that the project does not ship")
    return SHARED / path


def blobs(n=400, d=3, share=0.12, seed=0):
    random = np.random.default_rng(seed)
    y = (np.arange(n) < n * share).astype(int)
    return random.normal(size=(n, d)) * np.arange(1, d + 1) + 1.5 * y[:, None], y


def frame_of(X, y):
    return pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])]).assign(label=y)


def mixed(n=300, seed=0):
    """Floats with nulls, integers, categoricals with nulls, duplicates and three classes."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "amount": np.where(random.random(n) < 0.1, np.nan, random.normal(50, 20, n).round(1)),
            "visits": random.poisson(3, n).astype("int32"),
            "town": random.choice(np.array(["Ghent", "Liège", "Namur", None]), n),
            "member": random.random(n) < 0.4,
            "label": random.choice(["good", "late", "lost"], n, p=[0.76, 0.14, 0.1]),
        }
    )
    return pd.concat([table, table.head(30)], ignore_index=True)


def in_order(frame):
    frame = frame.reset_index(drop=True)
    return frame.sort_values(list(frame.columns)).reset_index(drop=True)


def sorted_rows(x):
    return x[np.lexsort(x.T)]


def files_in(folder):
    return {str(path): path.read_bytes() if path.is_file() else None for path in Path(folder).rglob("*")}


def payments(n=3000, seed=0):
    """Fraud grows with `amount`, falls with `age`, and is common at one merchant code. `noise` means nothing."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "code": random.choice(["m1", "m2", "m3"], n),
            "amount": random.lognormal(3.5, 0.7, n).round(2),
            "age": random.integers(18, 80, n).astype(float),
            "noise": random.normal(size=n).round(4),
        }
    )
    odds = -4 + 1.6 * (np.log(table.amount) - 3.5) - (table.age - 45) / 20 + 2.5 * (table.code == "m3")
    return table.assign(label=(random.random(n) < 1 / (1 + np.exp(-odds))).astype(int))
