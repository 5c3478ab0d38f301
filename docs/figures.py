"""Draws the manual's pictures with the product. Run from the project's root: `make docs`."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

import brood_spark.sklearn as samplers
from benchmarks.simulation import outlier_data
from brood_spark.core.rows import BROOD, OVERSAMPLED, REAL
from brood_spark.report.figures import STYLE
from brood_spark.report.plots import rows_in_plane
from brood_spark.sampling.picture import Picture

SHADES = LinearSegmentedColormap.from_list("probability", ["white", "#f0b050"])
METHODS = {
    "random": samplers.RandomOverSampler(),
    "smote": samplers.SMOTE(),
    "borderline_smote": samplers.BorderlineSMOTE(),
    "adasyn": samplers.ADASYN(),
    "rose": samplers.ROSE(),
    "distance_smote": samplers.DistanceSMOTE(),
    "dirichlet_smote": samplers.DirichletSMOTE(),
    "dirichlet_smote, uniform": samplers.DirichletSMOTE(variant="uniform"),
    "dirichlet_smote, uniform_random": samplers.DirichletSMOTE(variant="uniform_random"),
    "fcrp_smote": samplers.FCRPSMOTE(),
    "bgmm_smote": samplers.BGMMSMOTE(),
}


def draw(axes: Any, title: str, X: np.ndarray, y: np.ndarray, added: np.ndarray, origin: int) -> None:
    origins = np.repeat([REAL, origin], [len(X), len(added)])
    rows_in_plane(axes, Picture(np.vstack([X, added]), np.resize(y, len(origins)), origins), (0, 1))
    axes.set(title=title, xticks=[], yticks=[])


def moons() -> Figure:
    X, y = make_moons((400, 100), noise=0.1, random_state=0)
    own: dict[str, Any] = {"query": "all", "dist_id_ood": 2}
    figure, grid = Figure((10, 3.6), layout="constrained"), np.mgrid[-2.2:3.2:300j, -1.8:2.3:300j]
    panels = {
        "Plain XGBoost": (X[:0], {"max_samples": 0}),
        "With BROOD, toward the positive share, 0.2": (samplers.BROOD(**own).sample(X, y).X, own),
    }
    for axes, (title, (added, settings)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        surface = samplers.BROODClassifier(**settings).fit(X, y).predict_proba(grid.reshape(2, -1).T)[:, 1]
        shown = axes.pcolormesh(*grid, surface.reshape(grid.shape[1:]), vmin=0, vmax=1, cmap=SHADES, zorder=0)
        draw(axes, title, X, y, added, BROOD)
    axes.legend(loc="lower left")
    figure.colorbar(shown, label="Predicted probability")
    return figure


def methods() -> Figure:
    (X, y), figure = outlier_data(0), Figure((11, 8), layout="constrained")
    *panels, last = figure.subplots(3, 4, sharex=True, sharey=True).flat
    for axes, (title, sampler) in zip(panels, METHODS.items(), strict=True):
        draw(axes, title, X, y, sampler.set_params(random_state=0).fit_resample(X, y)[0][len(X) :], OVERSAMPLED)
    draw(last, "brood", X, y, samplers.BROOD().sample(X, y).X, BROOD)
    return figure


if __name__ == "__main__":
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        for picture in (moons, methods):
            picture().savefig(Path(__file__).parent / f"{picture.__name__}.png", dpi=100)
