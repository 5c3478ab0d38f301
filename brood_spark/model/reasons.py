"""The reasons for a score: the features that raise it most, in the lender's own words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from brood_spark.core.settings.definitions import Codes
from brood_spark.errors import InputError, nearest


class Reasons(NamedTuple):
    """Each array is (n, at most the number asked for), with the strongest reason first."""

    given: np.ndarray  # flags the places that hold a reason
    features: np.ndarray  # the place of the feature that adds most to it
    contributions: np.ndarray


def check_codes(codes: Codes, features: Sequence[str]) -> None:
    """Refuses a reason's text or a hidden feature that names no feature."""
    for key, names in (("codes.names", codes.names), ("codes.hidden", codes.hidden)):
        for name in names:
            if name not in features:
                raise InputError(f"{key} names {name!r}, which is not a feature. {nearest(name, features)}")


def reason_texts(codes: Codes, features: Sequence[str]) -> list[str]:
    """Gives each feature's text, which is its name unless `codes.names` has another."""
    return [codes.names.get(name, name) for name in features]


def leading_reasons(contributions: np.ndarray, codes: Codes, features: Sequence[str], most: int) -> Reasons:
    """Adds up the contributions (n, features) that share a text, and picks the `most` highest positive sums."""
    groups: dict[str, list[int]] = {}
    for place, text in enumerate(reason_texts(codes, features)):
        if features[place] not in codes.hidden:
            groups.setdefault(text, []).append(place)
    firsts = [members[0] for members in groups.values()]
    sums = contributions[:, firsts]
    leaders = np.tile(np.array(firsts, int), (len(sums), 1))
    for number, members in enumerate(groups.values()):
        if len(members) > 1:
            sums[:, number] = contributions[:, members].sum(axis=1)
            leaders[:, number] = np.array(members)[contributions[:, members].argmax(axis=1)]
    order = np.argsort(-sums, axis=1, kind="stable")[:, :most]
    leading = np.take_along_axis(sums, order, axis=1)
    return Reasons(leading > 0, np.take_along_axis(leaders, order, axis=1), leading)
