"""`auto` on a large table: recipes race on a draw of the rows, and only the winners are trained at scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from brood_spark.core.progress import log
from brood_spark.core.rows import Rows
from brood_spark.engines.local import Local
from brood_spark.evaluation.splits import VALID, Fold
from brood_spark.learners.constraints import Constraints
from brood_spark.model.ensemble import Ensemble, Member
from brood_spark.search.blending import HeldOut, blends, greedy_weights
from brood_spark.search.choice import Choice, Ingredient, TrialRecord, plain
from brood_spark.search.draws import Draw
from brood_spark.search.recipes import LARGE, trials_for
from brood_spark.search.trials import Outcome, Runner, Trial, margins_of

SEARCH_VALUES = 1_500_000  # in the draw of the last heat
FEWEST_SEARCH_ROWS = 2000
FIRST_HEAT = 0.2  # of that draw
JUDGING_VALUES = 8_000_000  # of validation rows, which the driver holds
WINNERS = 3
ONE_WINNER_ROWS = 2_000_000  # from here up, a second model costs minutes


def raced(runner: Runner, fold: Fold, constraints: Constraints, deadline: float | None) -> Choice:
    """The runner's rows are the training and validation rows of `fold`."""
    settings = runner.settings
    data = runner.data
    scale = Draw.of(data.counts, settings.train.max_rows, settings.seed)
    with data.rows.scope():
        drawn = scale.dataset(data)
        race = _Race(replace(runner, data=replace(data, rows=drawn.rows)))
        judges = race.judges(fold)
        trials = trials_for(LARGE, data, settings, constraints)
        winners = race.winners([replace(trial, fold=fold, deadline=deadline) for trial in trials], judges)
        log.info("Training plain XGBoost and %d winner(s) at scale", len(winners))
        finals = [plain(settings, constraints, fold), *(replace(trial, pictured=True) for trial in winners)]
        baseline, *others = replace(runner, data=drawn).outcomes(finals)

    outcomes = [baseline, *(outcome for outcome in others if outcome.fitted)]
    members = [_member(outcome, scale) for outcome in outcomes]
    held = _held_out(members, judges)
    resampled = np.array([outcome.trial.resamples for outcome in outcomes])
    chosen, without, shown = blends(held, resampled, len(members), settings.train.calibrate)
    for place, (outcome, share) in enumerate(zip(outcomes, chosen.shares, strict=True)):
        race.record(TrialRecord(outcome.trial.choices, bool(share), share, held.figures(place)))
    bags = [[member] for member in members]
    ensemble = chosen.ensemble(bags)
    weighted = zip(outcomes, chosen.weights, strict=True)
    return Choice(
        ensemble=ensemble,
        baseline=Ensemble((members[0],)),
        unresampled=without.ensemble(bags) if without else None,
        held_out=margins_of(ensemble),
        tuning=fold.only(data.rows, VALID),
        ingredients=[Ingredient(outcome.fit().recipe, weight) for outcome, weight in weighted if weight],
        trials=list(race.records.values()),
        shown=outcomes[shown],
        notes=[] if scale.is_whole else [_note_on(scale)],
        draw=scale,
    )


@dataclass(frozen=True)
class _Race:
    """The runner has the counts of the whole table, and the rows of its largest draw, within which all others lie."""

    runner: Runner
    records: dict[str, TrialRecord] = field(default_factory=dict)  # each trial's last result

    def record(self, record: TrialRecord) -> None:
        self.records[repr(record.choices)] = record

    def judges(self, fold: Fold) -> Rows:
        """A draw of the validation rows, weighted to stand for all."""
        draw = self._draw(int(JUDGING_VALUES / self._width / self.runner.settings.split.valid))
        valid = fold.only(self.runner.data.rows, VALID)
        judges = Rows.concat(valid.map(lambda rows: rows[draw.keeps(rows)]).collect())
        judges = judges[np.argsort(judges.identity(), kind="stable")]
        return judges.but(weight=draw.weights(judges))

    def winners(self, trials: Sequence[Trial], judges: Rows) -> list[Trial]:
        rows = max(SEARCH_VALUES // self._width, FEWEST_SEARCH_ROWS)
        most = WINNERS if self.runner.data.size < ONE_WINNER_ROWS else 1
        better = self._heat(trials, int(FIRST_HEAT * rows), judges, _better_half)
        return self._heat(better, rows, judges, lambda held: _greedy_few(held, most)) if better else []

    def _heat(
        self, trials: Sequence[Trial], rows: int, judges: Rows, survivors: Callable[[HeldOut], list[int]]
    ) -> list[Trial]:
        data = self.runner.data
        draw = self._draw(rows)
        log.info("Trying %d recipes on about %s rows", len(trials), f"{min(rows, data.size):,}")
        with data.rows.scope():
            outcomes = replace(self.runner, data=draw.dataset(data)).outcomes(trials)
        ran = [(trial, outcome) for trial, outcome in zip(trials, outcomes, strict=True) if outcome.fitted]
        held = _held_out([_member(outcome, draw) for _, outcome in ran], judges)
        figures = map(held.figures, range(len(ran)))
        for outcome in outcomes:
            valid = next(figures) if outcome.fitted else {}
            self.record(TrialRecord(outcome.trial.choices, False, 0.0, valid, outcome.refusal))
        if not ran:
            return []
        resampled = np.array([trial.resamples for trial, _ in ran])
        return [ran[place][0] for place in _with_an_unresampled(survivors(held), held, resampled)]

    def _draw(self, rows: int) -> Draw:
        settings = self.runner.settings
        return Draw.of(self.runner.data.counts, min(rows, settings.train.max_rows), settings.seed)

    @property
    def _width(self) -> int:
        return len(self.runner.data.schema.names)


def _note_on(scale: Draw) -> str:
    return (
        f"Past train.max_rows, every model learnt from a draw: {scale.rates[0]:.1%} of the negatives "
        f"and {scale.rates[1]:.0%} of the positives."
    )


def _member(outcome: Outcome, draw: Draw) -> Member:
    member = outcome.fit().member
    return replace(member, shift=member.shift + draw.shift)


def _held_out(members: Sequence[Member], judges: Rows) -> HeldOut:
    margins = Local(members).map(lambda member: margins_of(Ensemble((member,)))(judges)).collect()
    return HeldOut(np.array(margins), judges.label == 1, judges.weights)


def _better_half(held: HeldOut) -> list[int]:
    order = np.argsort(held.log_loss(held.margins), kind="stable")
    return sorted(order[: max(len(order) // 2, WINNERS)].tolist())


def _with_an_unresampled(places: list[int], held: HeldOut, resampled: np.ndarray) -> list[int]:
    """The best such trial goes on too. Without it, the gain of the other recipes would count as resampling's."""
    if resampled.all() or not resampled[places].all():
        return places
    losses = np.where(resampled, np.inf, held.log_loss(held.margins))
    return sorted([*places, int(losses.argmin())])


def _greedy_few(held: HeldOut, most: int) -> list[int]:
    return np.flatnonzero(greedy_weights(held, np.ones(len(held.margins), bool), most)).tolist()
