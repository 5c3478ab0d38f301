"""pyspark.ml stages. Saved stages record their module and class, so these never move."""

from brood_spark.ml.classifier import ResampledClassifier
from brood_spark.ml.samplers import (
    ADASYN,
    BGMMSMOTE,
    BROOD,
    FCRPSMOTE,
    ROSE,
    SMOTE,
    BorderlineSMOTE,
    ClassWeights,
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
    "BorderlineSMOTE",
    "ClassWeights",
    "DirichletSMOTE",
    "DistanceSMOTE",
    "RandomOverSampler",
    "ResampledClassifier",
]
