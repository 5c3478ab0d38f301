"""`auto` on a large table: recipes race on a draw of the rows, and only the winners are trained at scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brood_spark.core.progress import log
from brood_spark.core.rows import Rows
from brood_spark.engines.local import Local
from brood_spark.learners.constraints import Constraints
from brood_spark.scoring.members import Ensemble, Member
from brood_spark.selection.blending import Blend, HeldOut, blend, greedy_weights
from brood_spark.selection.choice import Choice, Ingredient, TrialRecord, plain
from brood_spark.selection.draws import Draw
from brood_spark.selection.recipes import LARGE, trials_for
from brood_spark.selection.splits import VALID, Fold
from brood_spark.selection.trials import Outcome, Runner, Trial, margins_of

SEARCH_VALUES = 1_500_000  # in the draw of the last heat
FIRST_HEAT = 0.3  # of that draw
JUDGING_VALUES = 8_000_000  # of validation rows, which the driver holds
WINNERS = 3
ONE_WINNER_ROWS = 2_000_000  # from here up, a second model costs minutes


def raced(runner: Runner, fold: Fold, constraints: Constraints, deadline: float | None) -> Choice:
    """The runner's rows are the training and validation rows of `fold`."""
    settings = runner.settings
    data = runner.data
    width = len(data.schema.names)
    judging = Draw.of(data.counts, int(JUDGING_VALUES / width / settings.split.valid), settings.seed)
    judges = Rows.concat(fold.only(data.rows, VALID).map(lambda rows: rows[judging.keeps(rows)]).collect())
    judges = judges[np.argsort(judges.identity(), kind="stable")]
    judges = judges.but(weight=judging.weights(judges))

    trials = [replace(trial, fold=fold, deadline=deadline) for trial in trials_for(LARGE, data, settings, constraints)]
    records = {id(trial.choices): TrialRecord(trial.choices, False, 0.0, {}) for trial in trials}
    search_rows = max(SEARCH_VALUES // width, 2000)
    most = WINNERS if data.size < ONE_WINNER_ROWS else 1
    for rows, last in ((int(FIRST_HEAT * search_rows), False), (search_rows, True)):
        draw = Draw.of(data.counts, rows, settings.seed)
        log.info("Trying %d recipes on about %s rows", len(trials), f"{min(rows, data.size):,}")
        outcomes = _on_a_draw(runner, draw, trials)
        ran = [i for i, outcome in enumerate(outcomes) if outcome.fitted]
        held = _held_out([_member(outcomes[i], draw) for i in ran], judges)
        for trial, outcome in zip(trials, outcomes, strict=True):
            records[id(trial.choices)] = replace(records[id(trial.choices)], refusal=outcome.refusal)
        for place, i in enumerate(ran):
            records[id(trials[i].choices)] = replace(records[id(trials[i].choices)], valid=held.figures(place))
        if not ran:
            break
        trials = [trials[ran[place]] for place in (_winners(held, most) if last else _better_half(held))]

    scale = Draw.of(data.counts, settings.train.max_rows, settings.seed)
    log.info("Training plain XGBoost and %d winner(s) at scale", len(trials))
    finals = [plain(settings, constraints, fold), *(replace(trial, pictured=True) for trial in trials)]
    finished = _on_a_draw(runner, scale, finals)
    baseline = Ensemble((_member(finished[0], scale),))
    places = [i for i, outcome in enumerate(finished) if outcome.fitted]
    outcomes = [finished[i] for i in places]
    members = [_member(outcome, scale) for outcome in outcomes]
    held = _held_out(members, judges)
    chosen = blend(held, np.ones(len(members), bool), len(members), settings.train.calibrate)
    unresampled = np.array([outcome.trial.recipe.settings.method == "none" for outcome in outcomes])
    without = (
        blend(held, unresampled, len(members), settings.train.calibrate) if chosen.weights[~unresampled].any() else None
    )
    shares = chosen.weights / chosen.weights.sum()
    for place, i in enumerate(places):
        records[id(finals[i].choices)] = TrialRecord(
            finals[i].choices, bool(shares[place]), shares[place], held.figures(place)
        )
    ensemble = _ensemble(members, chosen)
    drawn_note = (
        f"Past train.max_rows, every model learnt from a draw: {scale.rates[0]:.1%} of the negatives "
        f"and {scale.rates[1]:.0%} of the positives."
    )
    return Choice(
        ensemble=ensemble,
        baseline=baseline,
        unresampled=_ensemble(members, without) if without else None,
        held_out=margins_of(ensemble),
        tuning=fold.only(data.rows, VALID),
        ingredients=[
            Ingredient(outcome.fit().recipe, weight)
            for outcome, weight in zip(outcomes, chosen.weights, strict=True)
            if weight
        ],
        trials=list(records.values()),
        shown=outcomes[int(np.argmax((shares > 0) * (1 + ~unresampled) + shares))],
        notes=[] if scale.is_whole else [drawn_note],
        draw=scale,
    )


def _on_a_draw(runner: Runner, draw: Draw, trials: Sequence[Trial]) -> list[Outcome]:
    with runner.data.rows.scope():
        return replace(runner, data=draw.dataset(runner.data)).outcomes(trials)


def _member(outcome: Outcome, draw: Draw) -> Member:
    member = outcome.fit().member
    return replace(member, shift=member.shift + draw.shift)


def _held_out(members: Sequence[Member], judges: Rows) -> HeldOut:
    margins = Local(members).map(lambda member: margins_of(Ensemble((member,)))(judges)).collect()
    return HeldOut(np.array(margins), judges.label == 1, judges.weights)


def _better_half(held: HeldOut) -> list[int]:
    order = np.argsort(held.log_loss(held.margins), kind="stable")
    return sorted(order[: max(len(order) // 2, WINNERS)].tolist())


def _winners(held: HeldOut, most: int) -> list[int]:
    return np.flatnonzero(greedy_weights(held, np.ones(len(held.margins), bool), most)).tolist()


def _ensemble(members: Sequence[Member], chosen: Blend) -> Ensemble:
    pairs = zip(members, chosen.weights.tolist(), strict=True)
    return Ensemble(tuple(replace(member, weight=weight) for member, weight in pairs if weight), chosen.shift)
