"""The slides' simulation: a minority class with outliers, balanced to 1:1, scored by F1."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

import brood_spark.sklearn as ours
from benchmarks.data import Data
from benchmarks.measure import header, row

SETS = 100
SAMPLERS = {  # with the slides' median F1 for logistic regression and for neighbours, read from their plot
    "No resampling": (None, "", ""),
    "SMOTE": (ours.SMOTE(), ".61", ".695"),
    "Borderline": (ours.BorderlineSMOTE(), ".565", ".72"),
    "ADASYN": (ours.ADASYN(), ".42", ".575"),
    "Distance": (ours.DistanceSMOTE(), ".72", ".76"),
    "Dirichlet, inverse distance": (ours.DirichletSMOTE(), ".725", ".755"),
    "Dirichlet, uniform": (ours.DirichletSMOTE(variant="uniform"), ".685", ".74"),
    "Dirichlet, random": (ours.DirichletSMOTE(variant="uniform_random"), ".675", ".73"),
    "FCRP": (ours.FCRPSMOTE(), ".72", ".735"),
    "BGMM": (ours.BGMMSMOTE(), ".715", ".76"),
    "BGMM, process prior": (ours.BGMMSMOTE(prior="dirichlet_process"), "", ""),
    "Dirichlet, m = 1": (ours.DirichletSMOTE(m=1), "", ""),
    "FCRP, a = 1": (ours.FCRPSMOTE(a=1), "", ""),
    "BGMM, 4 components": (ours.BGMMSMOTE(components=4), "", ""),
}


def outlier_data(seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    parts = random.normal(0, 2**0.5, (950, 2)), random.normal((3, 4), 2**0.5, (45, 2)), random.uniform(-10, 10, (5, 2))
    return np.vstack(parts), np.repeat([0, 1], [950, 50])


def mean_f1(seed: int) -> np.ndarray:
    """(samplers, 2), over five folds."""
    (X, y), scores = outlier_data(seed), np.zeros((len(SAMPLERS), 2))
    warnings.filterwarnings("ignore", "distance_smote")
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
        for own, (sampler, *_) in zip(scores, SAMPLERS.values(), strict=True):
            rows = (
                sampler.set_params(random_state=seed).fit_resample(X[train], y[train])
                if sampler
                else (X[train], y[train])
            )
            own += [
                f1_score(y[test], model.fit(*rows).predict(X[test])) / 5
                for model in (LogisticRegression(), KNeighborsClassifier())
            ]
    return scores


def simulation(data: Data) -> None:
    medians = np.median(Parallel(-1)(map(delayed(mean_f1), range(SETS))), axis=0)
    header(f"Median F1 of {SETS} sets", "Logistic", "Slides", "Neighbours", "Slides")
    for (name, (_, logistic, near)), own in zip(SAMPLERS.items(), medians, strict=True):
        row(name, own[0], logistic, own[1], near)


BENCHMARKS = {"simulation": simulation}
