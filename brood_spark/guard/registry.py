"""Every view that the guard takes of a row."""

from brood_spark.guard import mixtures, rarity
from brood_spark.guard.view import View

VIEWS: list[type[View]] = [
    rarity.RarestValue,
    mixtures.MixtureDistance,
]
