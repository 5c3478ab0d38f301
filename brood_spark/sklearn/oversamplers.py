"""Drop-in oversamplers. A class names its method, and the setting behind each of its parameters."""

import mmap
import numbers
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from imblearn.over_sampling.base import BaseOverSampler

from brood_spark.core.rows import Rows
from brood_spark.core.settings import Oversample, Settings
from brood_spark.core.threads import in_threads, side_by_side, slices
from brood_spark.errors import InputError
from brood_spark.sampling.allocation import seed_weights
from brood_spark.sampling.clusters import Clusters
from brood_spark.sampling.oversample import Plan, planned
from brood_spark.sampling.table import Table
from brood_spark.sklearn.base import Labelled, RandomState, Sampler, keywords
from brood_spark.sklearn.containers import Given, Matrix, as_float_array, like, renumbered, stacked, taken
from brood_spark.sklearn.inputs import Inputs, Restorer

PIECE_VALUES = 1 << 19  # an array is filled by pieces that stay in the cache
_DEFAULT = Oversample()
_KINDS = {"borderline-1": 1, "borderline-2": 2}


@keywords
class Oversampler(Sampler, BaseOverSampler):
    """The base class of the oversamplers.

    The real rows come first, then the new ones. With the same seed, those are the rows that Spark gives.
    """

    _method: ClassVar[str]
    random_state: RandomState = None

    def _fit_resample(self, X: Given, y: Given) -> tuple[Given, Given]:
        data = self._labelled(X, y)
        if self._mixes_any_array() and (floats := as_float_array(data.matrix)) is not None:
            data = replace(data, matrix=floats, names=tuple(map(str, data.matrix.columns)))
        table, restore = self._prepared(data)
        rows = len(data.label) + sum(map(int, self.sampling_strategy_.values()))
        plans, array = side_by_side(
            lambda: self._plans(table), lambda: _with_room(data.matrix, rows) if restore else None
        )
        matrix, self.sample_indices_ = _extended(data.matrix, plans, restore, array)
        X = renumbered(taken(X, self.sample_indices_)) if matrix is None else like(X, matrix)
        return X, renumbered(taken(y, self.sample_indices_))

    def _mixes_any_array(self) -> bool:
        """Tells whether a frame of floats may be taken as an array, in which new rows are made quickest."""
        return True

    def _prepared(self, data: Labelled) -> tuple[Table, Restorer | None]:
        """Returns the table, and the function that gives new rows X's form, or None where they are copies."""
        inputs = Inputs.of(data.matrix)
        return replace(self._table(data, inputs), sampled=False), inputs.restorer(data.matrix, True)

    def _plans(self, table: Table) -> list[Plan]:
        return [self._planned(table, self._method, self.sampling_strategy_)]

    def _planned(self, table: Table, method: str, added: Mapping[Any, int], **more: Any) -> Plan:
        """Plans the `added` rows of each class, and warns of the plan's notes. `more` holds `oversample` settings."""
        sizes = zip(table.classes, table.survey.counts.tolist(), strict=True)
        counts = {name: size + int(added.get(name, 0)) for name, size in sizes}
        settings = self._settings_with({"oversample": {"counts": counts, **more}})
        plan = planned(table, method, settings, self._clusters(table, settings))
        for note in plan.notes if plan.seeds else ():
            warnings.warn(note, stacklevel=2)
        return plan

    def _clusters(self, table: Table, settings: Settings) -> Clusters | None:
        """Returns the clusters to grow the classes in, for the sampler that has any."""
        return None


def _with_room(X: Matrix, rows: int) -> np.ndarray | None:
    """Copies an array into one of `rows` rows, in which the new rows are then made. Returns None for other input."""
    if not isinstance(X, np.ndarray):
        return None
    array = np.empty((rows, X.shape[1]), X.dtype)
    array[: len(X)] = X
    array[len(X) :].reshape(-1)[:: mmap.PAGESIZE // X.itemsize] = 0  # a page's first use is slow, so it comes now
    return array


def _extended(
    X: Matrix, plans: list[Plan], restore: Restorer | None, array: np.ndarray | None
) -> tuple[Matrix | None, np.ndarray]:
    """Returns X with the new rows (None if they are copies), and the number of the real row behind each.

    `array` is X with room for the new rows.
    """
    n = X.shape[0]
    batches = [batch for plan in plans for batch in plan.batches.collect()]
    starts = np.cumsum([n, *(batch.size for batch in batches)])
    sources = np.arange(starts[-1])

    def make(number: int) -> Matrix | None:
        batch = batches[number]
        for part in slices(batch.size, batch.size if array is None else PIECE_VALUES // X.shape[1]):
            at = slice(starts[number] + part.start, starts[number] + part.stop)
            values = batch.values(part, None if array is None else array[at])
            sources[at] = values.source
            restored = restore(values) if restore else None
            if array is None:
                return restored
            array[at] = restored
        return None

    parts = in_threads(make, range(len(batches)))
    if array is None:
        return stacked(X, parts) if restore else None, sources
    return array, sources


@keywords
class RandomOverSampler(Oversampler):
    """Adds exact copies of rows of any type, or with `shrinkage`, ROSE's smoothed copies.

    Parameters
    ----------
    shrinkage : float or dict, optional
        The factor on ROSE's widths, or one for each class that grows.
    {common}

    Attributes
    ----------
    shrinkage_ : dict or None
    {fitted}

    Examples
    --------
    >>> RandomOverSampler().fit_resample([["a"], ["b"], ["c"]], [0, 0, 1])
    ([['a'], ['b'], ['c'], ['c']], [0, 0, 1, 1])
    """

    _method = "random"
    shrinkage: float | Mapping[Any, float] | None = None

    def _mixes_any_array(self) -> bool:
        return self.shrinkage is not None

    def _prepared(self, data: Labelled) -> tuple[Table, Restorer | None]:
        added = self.sampling_strategy_
        self.shrinkage_: Any = self.shrinkage
        if isinstance(self.shrinkage, numbers.Real):
            self.shrinkage_ = dict.fromkeys(added, self.shrinkage)
        if self.shrinkage_ is None:
            return self._table_for_draws(data), None
        if not isinstance(self.shrinkage_, Mapping) or added.keys() - self.shrinkage_.keys():
            raise InputError(f"shrinkage needs a number, or a dict with one for each of the classes {list(added)}.")
        if min(self.shrinkage_.values(), default=0) < 0:
            raise InputError(f"shrinkage cannot be negative, and is {self.shrinkage}.")
        inputs = Inputs.of(data.matrix)
        if not inputs.numeric:
            raise InputError("shrinkage smooths numeric columns, and X has none. Leave it out, to get copies.")
        return self._table(data, inputs), inputs.restorer(data.matrix, True)

    def _plans(self, table: Table) -> list[Plan]:
        if self.shrinkage_ is None:
            return super()._plans(table)
        added = self.sampling_strategy_
        return [self._planned(table, "rose", {name: added[name]}, shrinkage=self.shrinkage_[name]) for name in added]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


@keywords
class ROSE(Oversampler):
    """Adds copies of seed rows with Gaussian noise of the class's rule-of-thumb widths.

    Parameters
    ----------
    shrinkage : float, default=1.0
        The factor on those widths.
    {common}

    Examples
    --------
    >>> ROSE().fit_resample([[0.0], [1.0], [2.0], [7.0], [8.0]], [0, 0, 0, 1, 1])[1]
    [0, 0, 0, 1, 1, 1]
    """

    _method = "rose"
    _settings: ClassVar = {"shrinkage": "oversample.shrinkage"}
    shrinkage: float = _DEFAULT.shrinkage


@keywords
class SMOTE(Oversampler):
    """Adds points between a seed row and one of its nearest neighbours.

    Parameters
    ----------
    {k_neighbors}
    {common}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> X, y = SMOTE(k_neighbors=1).fit_resample([[0.0], [1.0], [2.0], [7.0], [8.0]], [0, 0, 0, 1, 1])
    >>> 7 < X[-1][0] < 8, y[-1]
    (True, 1)
    """

    _method = "smote"
    _settings: ClassVar = {"k_neighbors": "oversample.k"}
    _searches: ClassVar = {"nn_k_": ("k_neighbors", 1)}
    k_neighbors: int = _DEFAULT.k


@keywords
class ADASYN(Oversampler):
    """Runs SMOTE, with more rows from the seed rows that other classes surround.

    Parameters
    ----------
    n_neighbors : int, default=5
        The nearest rows that weigh a seed, and the neighbours that it has in its class.
    {common}

    Examples
    --------
    >>> sampler = ADASYN(n_neighbors=1)
    >>> _ = sampler.fit_resample([[0.0], [1.0], [2.0], [2.5], [8.0]], [0, 0, 0, 1, 1])
    >>> sampler.sample_indices_.tolist()
    [0, 1, 2, 3, 4, 3]
    """

    _method = "adasyn"
    _settings: ClassVar = {"n_neighbors": "oversample.k"}
    _searches: ClassVar = {"nn_": ("n_neighbors", 1)}
    n_neighbors: int = _DEFAULT.k


@keywords
class BorderlineSMOTE(SMOTE):
    """Runs SMOTE only from the seed rows on the border between classes.

    Parameters
    ----------
    m_neighbors : int, default=10
        A row is on the border if at least half, but not all, of this many nearest rows are of other classes.
    kind : "borderline-1" or "borderline-2"
        The second takes neighbours of any class, and goes at most halfway to those of another.
    {k_neighbors}
    {common}

    Attributes
    ----------
    in_danger_indices : dict
        The row numbers of each class's border.
    {fitted}

    Examples
    --------
    >>> sampler = BorderlineSMOTE(k_neighbors=1, m_neighbors=2)
    >>> _ = sampler.fit_resample([[0.0], [1.0], [2.0], [3.0], [5.0], [6.0], [8.0]], [0, 0, 0, 0, 1, 1, 1])
    >>> sampler.in_danger_indices[1].tolist()
    [4]
    """

    _method = "borderline_smote"
    _settings: ClassVar = {"k_neighbors": "oversample.k", "m_neighbors": "oversample.danger_k"}
    _searches: ClassVar = {"nn_k_": ("k_neighbors", 1), "nn_m_": ("m_neighbors", 1)}
    m_neighbors: int = _DEFAULT.danger_k
    kind: str = "borderline-1"

    def _planned(self, table: Table, method: str, added: Mapping[Any, int], **more: Any) -> Plan:
        if self.kind not in _KINDS:
            raise InputError(f"kind cannot be {self.kind!r}. Choose between {' and '.join(map(repr, _KINDS))}.")
        plan = super()._planned(table, method, added, borderline=_KINDS[self.kind])
        self.in_danger_indices = {}
        if plan.seeds:
            border = np.concatenate(plan.seeds.map(lambda rows: rows.identity()[seed_weights(rows) > 0]).collect())
            rows = Rows.concat(table.rows.map(lambda block: block[np.isin(block.identity(), border)]).collect())
            for label in np.unique(rows.label):
                self.in_danger_indices[table.classes[label]] = rows.source[rows.label == label]
        return plan
