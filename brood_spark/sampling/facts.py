"""What the report says about the samplers' work."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from brood_spark.core.records import OPTIONAL


@dataclass(frozen=True)
class WidthError:
    """The relative error of approximate `knn` widths."""

    rows_checked: int
    median: float
    largest: float


@dataclass(frozen=True)
class BroodFacts:
    queries: int
    candidates: int
    after_clearance: int
    samples: int
    budget: int
    dist_id_ood: float
    dist_ood: float
    k: int | None
    width_error: WidthError | None
    cells: int
    directions: list[list[float]]


@dataclass(frozen=True)
class ClassFacts:
    """What the report says about a class that an oversampler grew."""

    rows: int  # the new ones
    repeats: int | None = field(default=None, metadata=OPTIONAL)  # among `distance_smote`'s rows
    clusters: int | None = field(default=None, metadata=OPTIONAL)  # in which `kmeans_smote` made them


OversampleFacts = Mapping[str, ClassFacts]  # by class


@dataclass(frozen=True)
class SamplerFacts:
    """What the report says about a chain of samplers. A kind of step that the chain lacks has None."""

    oversample: OversampleFacts | None = field(default=None, metadata=OPTIONAL)
    brood: BroodFacts | None = field(default=None, metadata=OPTIONAL)
    dropped: Mapping[str, Mapping[str, int]] | None = field(default=None, metadata=OPTIONAL)  # by method and class
