"""The samplers in memory, with scikit-learn's and imbalanced-learn's conventions. No Java is needed."""

from typing import NoReturn

from brood_spark.sklearn.auto import AutoClassifier
from brood_spark.sklearn.brood import BROOD, Samples
from brood_spark.sklearn.categorical import SMOTEN, SMOTENC
from brood_spark.sklearn.classifier import BROODClassifier
from brood_spark.sklearn.clustered import KMeansSMOTE
from brood_spark.sklearn.combined import SMOTEENN, SMOTETomek
from brood_spark.sklearn.guard import Guard
from brood_spark.sklearn.hardness import InstanceHardnessThreshold
from brood_spark.sklearn.oversamplers import ADASYN, ROSE, SMOTE, BorderlineSMOTE, RandomOverSampler
from brood_spark.sklearn.repeated import AllKNN, RepeatedEditedNearestNeighbours
from brood_spark.sklearn.robust import BGMMSMOTE, FCRPSMOTE, DirichletSMOTE, DistanceSMOTE
from brood_spark.sklearn.undersamplers import (
    EditedNearestNeighbours,
    NearMiss,
    NeighbourhoodCleaningRule,
    RandomUnderSampler,
    TomekLinks,
)

__all__ = [
    "ADASYN",
    "BGMMSMOTE",
    "BROOD",
    "FCRPSMOTE",
    "ROSE",
    "SMOTE",
    "SMOTEENN",
    "SMOTEN",
    "SMOTENC",
    "AllKNN",
    "AutoClassifier",
    "BROODClassifier",
    "BorderlineSMOTE",
    "DirichletSMOTE",
    "DistanceSMOTE",
    "EditedNearestNeighbours",
    "Guard",
    "InstanceHardnessThreshold",
    "KMeansSMOTE",
    "NearMiss",
    "NeighbourhoodCleaningRule",
    "RandomOverSampler",
    "RandomUnderSampler",
    "RepeatedEditedNearestNeighbours",
    "SMOTETomek",
    "Samples",
    "TomekLinks",
]

# What imbalanced-learn has and this package does not, with the module to import it from.
_LEFT_TO_IMBALANCED_LEARN = {
    "SVMSMOTE": "imblearn.over_sampling",
    "ClusterCentroids": "imblearn.under_sampling",
    "CondensedNearestNeighbour": "imblearn.under_sampling",
    "OneSidedSelection": "imblearn.under_sampling",
    "BalancedBaggingClassifier": "imblearn.ensemble",
    "BalancedRandomForestClassifier": "imblearn.ensemble",
    "EasyEnsembleClassifier": "imblearn.ensemble",
    "RUSBoostClassifier": "imblearn.ensemble",
    "Pipeline": "imblearn.pipeline",
    "make_pipeline": "imblearn.pipeline",
    "InstanceHardnessCV": "imblearn.model_selection",
    "FunctionSampler": "imblearn",
}


def __getattr__(name: str) -> NoReturn:
    """Tells where to find a class that is left to imbalanced-learn. `from … import` would hide an AttributeError."""
    if module := _LEFT_TO_IMBALANCED_LEARN.get(name):
        raise ImportError(
            f"brood-spark leaves {name} to imbalanced-learn. Keep `from {module} import {name}`: "
            "it works together with the samplers of brood_spark.sklearn."
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
