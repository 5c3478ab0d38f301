"""SMOTE, followed by a cleaner of all classes."""

from typing import Any, ClassVar

from sklearn.base import clone

from brood_spark.errors import InputError
from brood_spark.sklearn.base import RandomState, Sampler, keywords
from brood_spark.sklearn.containers import Given, renumbered
from brood_spark.sklearn.oversamplers import SMOTE
from brood_spark.sklearn.undersamplers import EditedNearestNeighbours, TomekLinks


@keywords
class _Combined(Sampler):
    _sampling_type = "over-sampling"
    _parameter_constraints: ClassVar = SMOTE._parameter_constraints
    _cleaner: ClassVar[tuple[str, type[Sampler]]]  # its parameter, and its class
    random_state: RandomState = None
    smote: SMOTE | None = None
    n_jobs: int | None = None

    def _part(self, name: str, kind: type[Sampler], **defaults: Any) -> Any:
        given = getattr(self, name)
        if given is not None and not isinstance(given, kind):
            raise InputError(f"{name} takes a {kind.__name__} from brood_spark.sklearn, and got {type(given)}.")
        return clone(given) if given else kind(standardize=self.standardize, cell_rows=self.cell_rows, **defaults)

    def _validate_estimator(self) -> Any:
        """Sets the two steps, and returns the second."""
        self.smote_ = self._part(
            "smote", SMOTE, sampling_strategy=self.sampling_strategy, random_state=self.random_state
        )
        name, kind = self._cleaner
        setattr(self, f"{name}_", cleaner := self._part(name, kind, sampling_strategy="all", n_jobs=self.n_jobs))
        return cleaner

    def _fit_resample(self, X: Given, y: Given) -> tuple[Given, Given]:
        self._labelled(X, y)
        cleaner = self._validate_estimator()
        X, y = cleaner.fit_resample(*self.smote_.fit_resample(X, y))
        self.sample_indices_ = self.smote_.sample_indices_[cleaner.sample_indices_]
        return renumbered(X), renumbered(y)


@keywords
class SMOTETomek(_Combined):
    """Runs SMOTE, and then drops both rows of every Tomek link.

    Parameters
    ----------
    smote : SMOTE, optional
    tomek : TomekLinks, optional
        In place of the default steps.
    {n_jobs}
    {common}

    Attributes
    ----------
    smote_, tomek_ : the fitted steps
    {fitted}

    Examples
    --------
    >>> SMOTETomek().fit_resample([[0], [1], [4], [5], [8], [9]], [0, 0, 0, 1, 1, 1])[0]
    [[0], [1], [8], [9]]
    """

    _cleaner = ("tomek", TomekLinks)
    tomek: TomekLinks | None = None


@keywords
class SMOTEENN(_Combined):
    """SMOTE, and then edited nearest neighbours.

    Parameters
    ----------
    smote : SMOTE, optional
    enn : EditedNearestNeighbours, optional
        In place of the default steps.
    {n_jobs}
    {common}

    Attributes
    ----------
    smote_, enn_ : the fitted steps
    {fitted}

    Examples
    --------
    >>> enn = EditedNearestNeighbours(n_neighbors=1, sampling_strategy="all")
    >>> SMOTEENN(enn=enn).fit_resample([[0], [1], [4], [5], [8], [9]], [0, 0, 0, 1, 1, 1])[0]
    [[0], [1], [8], [9]]
    """

    _cleaner = ("enn", EditedNearestNeighbours)
    enn: EditedNearestNeighbours | None = None
