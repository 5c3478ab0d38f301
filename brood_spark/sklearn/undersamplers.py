"""Drop-in undersamplers and cleaners. They return exact copies of rows, in imbalanced-learn's order."""

import warnings
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from imblearn.under_sampling.base import BaseCleaningSampler, BaseUnderSampler
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier

from brood_spark.core.hashing import Draws, mix
from brood_spark.core.rows import Rows
from brood_spark.core.settings import Undersample
from brood_spark.errors import InputError
from brood_spark.sampling import cleaners
from brood_spark.sampling.near_miss import Priority, near_miss
from brood_spark.sampling.quotas import Quotas
from brood_spark.sampling.table import Table
from brood_spark.sampling.undersample import drawn_copies
from brood_spark.sklearn.base import Labelled, RandomState, Sampler, keywords
from brood_spark.sklearn.containers import Given, taken
from brood_spark.sklearn.inputs import Inputs

_DEFAULT = Undersample()


@keywords
class Undersampler(Sampler):
    """The base class of the undersamplers. A subclass says which rows stay."""

    def _fit_resample(self, X: Given, y: Given) -> tuple[Given, Given]:
        self.sample_indices_ = self._indices(self._labelled(X, y))
        return taken(X, self.sample_indices_), taken(y, self.sample_indices_)

    @abstractmethod
    def _indices(self, data: Labelled) -> np.ndarray: ...

    def _targeted(self, data: Labelled) -> np.ndarray:
        """Flags the classes (classes,) that `sampling_strategy` names."""
        return np.array([name in self.sampling_strategy_ for name in data.classes])


def staying_rows(table: Table, quotas: Quotas) -> np.ndarray:
    """Returns the numbers of the rows that stay, ascending."""
    sources = quotas.applied([table.rows])[0].map(lambda rows: rows.source).collect()
    return np.sort(np.concatenate([np.empty(0, np.int64), *sources]))


def by_class(data: Labelled, indices: np.ndarray) -> np.ndarray:
    """Sorts row numbers by their rows' class, as imbalanced-learn returns them."""
    return indices[np.argsort(data.label[indices], kind="stable")]


def _stable_order(identities: np.ndarray) -> np.ndarray:
    """Sorts as a stable sort does. NumPy's other sort is much quicker, and gives the same without ties."""
    order = np.argsort(identities)
    return order if np.diff(identities[order]).all() else np.argsort(identities, kind="stable")


@keywords
class RandomUnderSampler(Undersampler, BaseUnderSampler):
    """Keeps a random draw from the larger classes, of rows of any type.

    Parameters
    ----------
    replacement : bool, default=False
        Whether a row can be drawn more than once.
    {common}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> RandomUnderSampler().fit_resample([["a"], ["a"], ["a"], ["b"]], [0, 0, 0, 1])
    ([['a'], ['b']], [0, 1])
    """

    random_state: RandomState = None
    replacement: bool = False

    def _indices(self, data: Labelled) -> np.ndarray:
        table = self._table_for_draws(data)
        sizes = data.by_number(self.sampling_strategy_, data.counts)
        seed = self._settings_with({}).seed
        identities = np.concatenate(table.rows.map(Rows.identity).collect())
        drawn = []
        for label, targeted in enumerate(self._targeted(data)):
            members = np.flatnonzero(data.label == label)
            if targeted and self.replacement:
                shares = Draws(mix(seed, label)).uniform(sizes[label])[0]
                members = members[_stable_order(identities[members])[(shares * len(members)).astype(np.int64)]]
            elif targeted:
                members = members[drawn_copies(identities[members], sizes[label], seed)]
            drawn.append(members)
        return np.concatenate(drawn)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


@keywords
class NearMiss(Undersampler, BaseUnderSampler):
    """Keeps rows by their mean distance to rows of the smallest class.

    Parameters
    ----------
    version : 1, 2 or 3
        1 keeps the rows closest to their nearest rare rows, and 2 those closest to their farthest. 3 shortlists
        each rare row's nearest rows, and keeps those of them that lie farthest from their nearest rare rows.
    n_neighbors : int, default=3
        The rare rows in that mean.
    n_neighbors_ver3 : int, default=3
        The rows that each rare row puts on the shortlist.
    {n_jobs}
    {common}

    Examples
    --------
    >>> NearMiss(n_neighbors=1).fit_resample([[0], [1], [2], [7]], [0, 0, 0, 1])
    ([[2], [7]], [0, 1])
    """

    _settings: ClassVar = {
        "version": "undersample.version",
        "n_neighbors": "undersample.k",
        "n_neighbors_ver3": "undersample.shortlist_k",
    }
    _searches: ClassVar = {"nn_": ("n_neighbors", 0), "nn_ver3_": ("n_neighbors_ver3", 0)}
    version: int = _DEFAULT.version
    n_neighbors: int = _DEFAULT.k
    n_neighbors_ver3: int = _DEFAULT.shortlist_k
    n_jobs: int | None = None

    def _indices(self, data: Labelled) -> np.ndarray:
        table = self._table(data, Inputs.of(data.matrix))
        settings = self._settings_with({})
        sizes = data.by_number(self.sampling_strategy_, data.counts)
        targeted = self._targeted(data)
        quotas = near_miss(table, sizes, settings, targeted)
        if (data.counts - quotas.dropped < sizes).any():
            warnings.warn("The shortlist has fewer rows than sampling_strategy asks for, so all stay.", stacklevel=2)
        priority = Priority.of(table, settings)

        def ranked(rows: Rows) -> np.ndarray:
            return np.column_stack([rows.source, priority(rows) * targeted[rows.label], rows.label])

        rows = np.vstack([np.empty((0, 3)), *quotas.applied([table.rows])[0].map(ranked).collect()])
        return rows[np.lexsort(rows.T), 0].astype(np.int64)


@keywords
class Cleaner(Undersampler, BaseCleaningSampler):
    n_jobs: int | None = None

    def _cleaned(self, data: Labelled, method: str, **more: Any) -> np.ndarray:
        """Runs a cleaner and returns the numbers of the rows that stay. `more` holds `undersample` settings."""
        table = self._table(data, Inputs.of(data.matrix))
        settings = self._settings_with({"undersample": more})
        return staying_rows(table, cleaners.clean(table, method, self._targeted(data), settings))


@keywords
class TomekLinks(Cleaner):
    """Drops the rows that form a pair of mutual nearest neighbours with a row of another class.

    Parameters
    ----------
    {n_jobs}
    {common}

    Examples
    --------
    >>> TomekLinks().fit_resample([[0], [1], [6], [7]], [0, 0, 0, 1])
    ([[0], [1], [7]], [0, 0, 1])
    """

    def _indices(self, data: Labelled) -> np.ndarray:
        return self._cleaned(data, "tomek")

    @staticmethod
    def is_tomek(y: np.ndarray, nn_index: np.ndarray, class_type: Any) -> np.ndarray:
        """Flags the rows of the `class_type` classes that are in a Tomek link, given each row's nearest neighbour."""
        y = np.asarray(y)
        nearest = np.asarray(nn_index)
        return np.isin(y, list(class_type)) & (y[nearest] != y) & (nearest[nearest] == np.arange(len(y)))


@keywords
class EditedNearestNeighbours(Cleaner):
    """Keeps the rows whose nearest rows share their class.

    Parameters
    ----------
    n_neighbors : int, default=3
    kind_sel : "all" or "mode"
        Whether all of them must, or the class must win their vote.
    {n_jobs}
    {common}

    Examples
    --------
    >>> EditedNearestNeighbours(n_neighbors=1).fit_resample([[0], [1], [5], [7], [8]], [0, 0, 0, 1, 1])[0]
    [[0], [1], [7], [8]]
    """

    _settings: ClassVar = {"n_neighbors": "undersample.k"}
    _searches: ClassVar = {"nn_": ("n_neighbors", 1)}
    n_neighbors: int = _DEFAULT.k
    kind_sel: str = "all"

    def _indices(self, data: Labelled) -> np.ndarray:
        return by_class(data, self._cleaned(data, "enn", vote=self._votes()))

    def _votes(self) -> bool:
        if self.kind_sel not in ("all", "mode"):
            raise InputError(f"kind_sel cannot be {self.kind_sel!r}. Choose between 'all' and 'mode'.")
        return self.kind_sel == "mode"


@keywords
class NeighbourhoodCleaningRule(Cleaner):
    """Runs edited nearest neighbours by vote, and also drops the neighbours of rare rows that a vote misclassifies.

    Parameters
    ----------
    edited_nearest_neighbours : sampler, optional
        In place of the first of those two steps.
    n_neighbors : int, default=3
    threshold_cleaning : float, default=0.5
        Only classes above this multiple of the smallest lose rows in the second step.
    {n_jobs}
    {common}

    Attributes
    ----------
    edited_nearest_neighbours_ : sampler
    classes_to_clean_ : list
    {fitted}

    Examples
    --------
    >>> NeighbourhoodCleaningRule().fit_resample([[0], [1], [2], [3], [9], [20], [22], [25]], [0] * 7 + [1])[0]
    [[0], [1], [2], [3], [25]]
    """

    _settings: ClassVar = {"n_neighbors": "undersample.k", "threshold_cleaning": "undersample.threshold"}
    _searches: ClassVar = {"nn_": ("n_neighbors", 0)}
    edited_nearest_neighbours: Any = None
    n_neighbors: int = _DEFAULT.k
    threshold_cleaning: float = _DEFAULT.threshold

    def _indices(self, data: Labelled) -> np.ndarray:
        settings = self._settings_with({})
        self.nn_ = KNeighborsClassifier(self.n_neighbors)
        shared = {
            name: getattr(self, name) for name in ("sampling_strategy", "n_neighbors", "standardize", "cell_rows")
        }
        editor = self.edited_nearest_neighbours or EditedNearestNeighbours(kind_sel="mode", **shared)
        self.edited_nearest_neighbours_ = clone(editor)
        self.edited_nearest_neighbours_.fit_resample(data.matrix, np.array(data.classes)[data.label])

        table = self._table(data, Inputs.of(data.matrix))
        large = cleaners.large_classes(table, self._targeted(data), settings.undersample)
        self.classes_to_clean_ = [data.classes[label] for label in np.flatnonzero(large)]
        k = min(self.n_neighbors, len(data.label) - 1)
        quotas = Quotas.without(cleaners.misleading(table, cleaners.cells_of(table, settings), large, k), len(large))
        return np.intersect1d(self.edited_nearest_neighbours_.sample_indices_, staying_rows(table, quotas))
