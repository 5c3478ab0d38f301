"""Weights for a sum of members' log-odds, from rows that none of them learnt from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from brood_spark.engines.local import Local
from brood_spark.evaluation.metrics import Scored, measure
from brood_spark.learners.examples import log_losses
from brood_spark.model.ensemble import Ensemble, Member

STEPS = 12
NEGLIGIBLE = 0.001  # of the log loss
TRUST = 20.0  # how firmly the calibration's slope is held to 1, and its shift to 0, in rows' worth of curvature


class HeldOut(NamedTuple):
    margins: np.ndarray  # (members, n)
    positive: np.ndarray  # (n,)
    weight: np.ndarray  # (n,)

    def log_loss(self, margins: np.ndarray) -> np.ndarray:
        """Computes the mean log loss of log-odds (…, n)."""
        return log_losses(margins, self.positive) @ self.weight / self.weight.sum()

    def figures(self, member: int) -> dict[str, float]:
        metrics = measure(Local([Scored(self.positive, special.expit(self.margins[member]), self.weight)])).metrics
        return {"ap": metrics.ap, "log_loss": metrics.log_loss}


class Blend(NamedTuple):
    weights: np.ndarray  # (members,)
    shift: float = 0.0

    @property
    def shares(self) -> np.ndarray:
        return self.weights / self.weights.sum()

    def ensemble(self, bags: Sequence[Sequence[Member]]) -> Ensemble:
        """Weighs the members. Those of one bag share its weight."""
        pairs = zip(bags, self.weights.tolist(), strict=True)
        members = (replace(member, weight=weight / len(bag)) for bag, weight in pairs if weight for member in bag)
        return Ensemble(tuple(members), self.shift)


class Blends(NamedTuple):
    chosen: Blend
    unresampled: Blend | None  # what the same choice gives without resampled members; None if it has none
    shown: int  # the member that the report draws: the heaviest resampled one, or else the heaviest


class Prior(NamedTuple):
    """A penalty that draws the weights to a fixed mix. It counts for less as the rows grow."""

    strength: float
    lead: np.ndarray  # (members,): how much more weight a member has than one with a lead of 0

    def penalty(self, weights: np.ndarray) -> np.ndarray:
        """Computes the penalty of weights (…, members) that add up to 1."""
        return self.strength * ((weights - self.lead) ** 2).sum(axis=-1) / 2


def greedy_weights(held: HeldOut, allowed: np.ndarray, most: int, prior: Prior | None = None) -> np.ndarray:
    """Weighs at `most` of the `allowed` members by Caruana's selection with replacement. The weights add up to 1."""
    rows = held.margins.shape[1]
    picks = np.zeros(len(held.margins))
    total = np.zeros(rows)
    for step in range(1, STEPS + 1):
        open_to = np.flatnonzero(allowed if np.count_nonzero(picks) < most else picks)
        losses = rows * held.log_loss((total + held.margins[open_to]) / step)
        if prior:
            losses += prior.penalty((picks + np.eye(len(picks))[open_to]) / step)
        best = open_to[losses.argmin()]
        picks[best] += 1
        total += held.margins[best]
    return picks / STEPS


def enough_members(held: HeldOut, most: int) -> np.ndarray:
    """Flags the fewest of the heaviest members that blend as well as `most` do, within the noise or `NEGLIGIBLE`."""
    weights = greedy_weights(held, np.ones(len(held.margins), bool), most)
    ranks = np.argsort(np.argsort(-weights, kind="stable"))
    shares = held.weight / held.weight.sum()
    least = log_losses(weights @ held.margins, held.positive)
    for count in range(1, np.count_nonzero(weights)):
        excess = log_losses(greedy_weights(held, ranks < count, count) @ held.margins, held.positive) - least
        standard_error = np.linalg.norm(shares * (excess - shares @ excess))
        if shares @ excess <= max(standard_error, NEGLIGIBLE * (shares @ least)):
            return ranks < count
    return weights > 0


def calibrated(held: HeldOut, weights: np.ndarray) -> Blend:
    """Applies Platt's scaling about the mean margin. The slope stays positive, so ranks and constraints hold."""
    margins = weights @ held.margins
    middle = float(np.average(margins, weights=held.weight * special.expit(margins) * special.expit(-margins) + 1e-300))

    def loss(guess: np.ndarray) -> float:
        slope, shift = guess
        fitted = held.log_loss(middle + slope * (margins - middle) + shift) * len(margins)
        return float(fitted + TRUST / 2 * (slope - 1) ** 2 + shift**2 / 2)

    slope, shift = optimize.minimize(loss, [1.0, 0.0], bounds=[(0.5, 2), (None, None)]).x.round(4)
    return Blend(weights * slope, float(middle * (1 - slope) + shift))


def blends(
    held: HeldOut,
    resampled: np.ndarray,
    most: int,
    calibrate: bool,
    prior: Prior | None = None,
    among: np.ndarray | None = None,
) -> Blends:
    """Blends the members, with and without those that learnt from resampled rows, which `resampled` flags.

    `among` flags the members that the chosen blend may have, if not all.
    """

    def blend(allowed: np.ndarray) -> Blend:
        weights = greedy_weights(held, allowed, most, prior)
        return calibrated(held, weights) if calibrate else Blend(weights)

    chosen = blend(np.ones(len(resampled), bool) if among is None else among)
    if not chosen.weights[resampled].any():
        return Blends(chosen, None, int(chosen.weights.argmax()))
    unresampled = None if resampled.all() else blend(~resampled)
    return Blends(chosen, unresampled, int((chosen.weights * resampled).argmax()))
