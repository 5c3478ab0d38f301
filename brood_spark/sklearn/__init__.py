"""The samplers in memory, with scikit-learn's and imbalanced-learn's conventions. No Java is needed."""

from brood_spark.sklearn.brood import BROOD, Samples
from brood_spark.sklearn.classifier import BROODClassifier
from brood_spark.sklearn.oversamplers import (
    ADASYN,
    BGMMSMOTE,
    FCRPSMOTE,
    ROSE,
    SMOTE,
    BorderlineSMOTE,
    DirichletSMOTE,
    DistanceSMOTE,
    RandomOverSampler,
)

__all__ = [
    "ADASYN",
    "BGMMSMOTE",
    "BROOD",
    "FCRPSMOTE",
    "ROSE",
    "SMOTE",
    "BROODClassifier",
    "BorderlineSMOTE",
    "DirichletSMOTE",
    "DistanceSMOTE",
    "RandomOverSampler",
    "Samples",
]
