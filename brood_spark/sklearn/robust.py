"""The outlier-robust SMOTE extensions. A new row is a weighted mean of a seed's neighbours, without the seed."""

from typing import ClassVar

from brood_spark.core.settings import Oversample
from brood_spark.sklearn.base import keywords
from brood_spark.sklearn.oversamplers import SMOTE

_DEFAULT = Oversample()


@keywords
class DistanceSMOTE(SMOTE):
    """Adds the mean of a seed's neighbours, weighted by their closeness to the class's median.

    Parameters
    ----------
    {k_neighbors}
    {common}

    Examples
    --------
    >>> DistanceSMOTE(k_neighbors=1).fit_resample([[0.0], [1.0], [2.0], [7.0], [7.0]], [0, 0, 0, 1, 1])[0][-1]
    [7.0]
    """

    _method = "distance_smote"


@keywords
class DirichletSMOTE(SMOTE):
    """As DistanceSMOTE, with weights drawn from a Dirichlet distribution.

    Parameters
    ----------
    variant : "inverse_distance", "uniform" or "uniform_random"
        The distribution's parameters are m times the closeness, 1, or a uniform number.
    m : float, default=100
        The concentration.
    {k_neighbors}
    {common}

    Examples
    --------
    >>> DirichletSMOTE(k_neighbors=1, m=10).fit_resample([[0], [1], [2], [7], [8]], [0, 0, 0, 1, 1])[1]
    [0, 0, 0, 1, 1, 1]
    """

    _method = "dirichlet_smote"
    _settings: ClassVar = {**SMOTE._settings, "variant": "oversample.dirichlet", "m": "oversample.m"}
    variant: str = _DEFAULT.dirichlet
    m: float = _DEFAULT.m


@keywords
class FCRPSMOTE(SMOTE):
    """As DistanceSMOTE, with weights from a finite Chinese restaurant process.

    Parameters
    ----------
    a : float, default=0.1
        The pull of a seated customer.
    customers : int, default=10
    {k_neighbors}
    {common}

    Examples
    --------
    >>> FCRPSMOTE(k_neighbors=1, customers=3).fit_resample([[0], [1], [2], [7], [8]], [0, 0, 0, 1, 1])[1]
    [0, 0, 0, 1, 1, 1]
    """

    _method = "fcrp_smote"
    _settings: ClassVar = {**SMOTE._settings, "a": "oversample.a", "customers": "oversample.customers"}
    a: float = _DEFAULT.a
    customers: int = _DEFAULT.customers


@keywords
class BGMMSMOTE(SMOTE):
    """Adds means of neighbours, weighted by their share in the median's component of a Bayesian Gaussian mixture.

    Parameters
    ----------
    prior : "dirichlet" or "dirichlet_process"
    components : int, default=2
    {k_neighbors}
    {common}

    Examples
    --------
    >>> BGMMSMOTE(k_neighbors=1, components=1).fit_resample([[0], [1], [2], [7], [8]], [0, 0, 0, 1, 1])[1]
    [0, 0, 0, 1, 1, 1]
    """

    _method = "bgmm_smote"
    _settings: ClassVar = {**SMOTE._settings, "prior": "oversample.prior", "components": "oversample.components"}
    prior: str = _DEFAULT.prior
    components: int = _DEFAULT.components
