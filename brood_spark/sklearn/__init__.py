"""The samplers in memory, with scikit-learn's and imbalanced-learn's conventions. No Java is needed."""

from brood_spark.sklearn.brood import BROOD, Samples
from brood_spark.sklearn.categorical import SMOTEN, SMOTENC
from brood_spark.sklearn.classifier import BROODClassifier
from brood_spark.sklearn.combined import SMOTEENN, SMOTETomek
from brood_spark.sklearn.guard import Guard
from brood_spark.sklearn.oversamplers import ADASYN, ROSE, SMOTE, BorderlineSMOTE, RandomOverSampler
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
    "BROODClassifier",
    "BorderlineSMOTE",
    "DirichletSMOTE",
    "DistanceSMOTE",
    "EditedNearestNeighbours",
    "Guard",
    "NearMiss",
    "NeighbourhoodCleaningRule",
    "RandomOverSampler",
    "RandomUnderSampler",
    "SMOTETomek",
    "Samples",
    "TomekLinks",
]
