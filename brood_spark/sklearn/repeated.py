"""Drop-in cleaners that run edited nearest neighbours in rounds."""

from typing import ClassVar

import numpy as np

from brood_spark.core.settings import Undersample
from brood_spark.sampling.repeated import clean_in_rounds
from brood_spark.sklearn.base import Labelled, keywords
from brood_spark.sklearn.inputs import Inputs
from brood_spark.sklearn.undersamplers import EditedNearestNeighbours, by_class, staying_rows


@keywords
class _InRounds(EditedNearestNeighbours):
    def _after_rounds(self, data: Labelled, method: str, allow_minority: bool = False) -> tuple[np.ndarray, int]:
        """Returns the numbers of the rows that stay, and how many rounds ran."""
        settings = self._settings_with({"undersample.vote": self._votes()})
        shared = EditedNearestNeighbours().get_params()
        self.enn_ = EditedNearestNeighbours(**{name: getattr(self, name) for name in shared})

        def cleaned(counts: np.ndarray) -> np.ndarray:
            """Flags the classes that may lose rows in a round.

            A word such as "majority" is read again in each round, as imbalanced-learn does.
            """
            if not isinstance(self.sampling_strategy, str):
                return self._targeted(data)
            numbers = np.arange(len(counts))
            label = np.repeat(numbers, counts)
            return np.isin(numbers, list(self._strategy(label, label, numbers)))

        table = self._table(data, Inputs.of(data.matrix))
        quotas = clean_in_rounds(table, method, cleaned, settings, allow_minority)
        return by_class(data, staying_rows(table, quotas)), quotas.rounds


@keywords
class RepeatedEditedNearestNeighbours(_InRounds):
    """Runs edited nearest neighbours until it drops no more rows, or a class falls below the smallest.

    Parameters
    ----------
    n_neighbors : int, default=3
    max_iter : int, default=100
        The most rounds.
    kind_sel : "all" or "mode"
        Whether all neighbours must share a row's class, or the class must win their vote.
    {n_jobs}
    {common}

    Attributes
    ----------
    n_iter_ : int
        The rounds that ran.
    enn_ : EditedNearestNeighbours
        Unfitted, with the parameters of a round.
    {fitted}

    Examples
    --------
    >>> X = [[0], [1], [10], [14], [16], [17]]
    >>> RepeatedEditedNearestNeighbours(n_neighbors=1).fit_resample(X, [0, 0, 0, 0, 0, 1])[0]
    [[0], [1], [17]]
    """

    _settings: ClassVar = {"n_neighbors": "undersample.k", "max_iter": "undersample.rounds"}
    max_iter: int = Undersample().rounds

    def _indices(self, data: Labelled) -> np.ndarray:
        indices, self.n_iter_ = self._after_rounds(data, "repeated_enn")
        return indices


@keywords
class AllKNN(_InRounds):
    """Runs edited nearest neighbours with 1, 2, … `n_neighbors` neighbours.

    Parameters
    ----------
    n_neighbors : int, default=3
    kind_sel : "all" or "mode"
        Whether all neighbours must share a row's class, or the class must win their vote.
    allow_minority : bool, default=False
        Whether to go on after a class has fallen below the smallest.
    {n_jobs}
    {common}

    Attributes
    ----------
    enn_ : EditedNearestNeighbours
        Unfitted, with the parameters of the last round.
    {fitted}

    Examples
    --------
    >>> AllKNN(n_neighbors=2).fit_resample([[0], [1], [2], [14], [16], [17]], [0, 0, 0, 0, 0, 1])[0]
    [[0], [1], [2], [17]]
    """

    _parameter_constraints: ClassVar = {**_InRounds._parameter_constraints, "allow_minority": ["boolean"]}
    allow_minority: bool = False

    def _indices(self, data: Labelled) -> np.ndarray:
        indices, self.enn_.n_neighbors = self._after_rounds(data, "all_knn", self.allow_minority)
        return indices
