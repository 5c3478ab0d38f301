"""`auto` on a large table: successive halving on draws of the rows, and only the winners are trained at scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from brood_spark.core.progress import log
from brood_spark.core.rows import Rows
from brood_spark.engines.local import Local
from brood_spark.evaluation.splits import TRAIN, VALID, Fold
from brood_spark.inputs.dataset import Dataset
from brood_spark.learners.constraints import Constraints
from brood_spark.model.ensemble import Ensemble, Member
from brood_spark.search.blending import HeldOut, blends, enough_members, greedy_weights
from brood_spark.search.candidates import DRAWN, LARGE, trials_for
from brood_spark.search.case_control import CaseControl
from brood_spark.search.choice import Choice, Classifier, TrialRecord, plain
from brood_spark.search.draws import Draw
from brood_spark.search.plan import Ingredient, Plan
from brood_spark.search.trials import Runner, Trial, TrialResult, margins_of

SEARCH_VALUES = 1_500_000  # in the draw of the last round
FEWEST_SEARCH_ROWS = 2000
FIRST_ROUND = 0.2  # of that draw
HOLDOUT_VALUES = 8_000_000  # of validation rows, which the driver holds
WINNERS = 3
DRAWN_WINNERS = 2  # after a case-control draw, where each has many more rows to score than to learn from
ONE_WINNER_ROWS = 500_000  # from here up, a second model costs much more than it gains


def raced(runner: Runner, fold: Fold, constraints: Constraints, deadline: float | None) -> Choice:
    """Chooses a blend of recipes on the validation rows. The runner has the training and validation rows."""
    settings = runner.settings
    case_control = CaseControl.of(runner.data, fold.only(runner.data.rows, TRAIN), settings)
    with runner.data.rows.scope():
        data = case_control.dataset(runner.data) if case_control else runner.data
        scale = Draw.of(data.counts, settings.train.max_rows, settings.seed)
        drawn = scale.dataset(data)
        race = _Race(replace(runner, data=replace(data, rows=drawn.rows)), bool(case_control) and scale.is_whole)
        holdout = race.holdout(fold)
        trials = trials_for(DRAWN if case_control else LARGE, data, settings, constraints)
        trials = [replace(trial, fold=fold, deadline=deadline) for trial in trials]
        winners = race.winners(trials, holdout, DRAWN_WINNERS if case_control else WINNERS)
        log.info("Training plain XGBoost and %d winner(s) at scale", len(winners))
        finals = [plain(settings, constraints, fold), *(replace(trial, pictured=True) for trial in winners)]
        baseline, *others = replace(runner, data=drawn).results(finals)

    results = [baseline, *(result for result in others if result.fitted)]
    members = [_member(result, scale) for result in results]
    held = _held_out(members, holdout)
    resampled = np.array([result.trial.resamples for result in results])
    among = enough_members(held, len(members)) if case_control else None
    chosen, without, shown = blends(held, resampled, len(members), settings.train.calibrate, among=among)
    for place, (result, share) in enumerate(zip(results, chosen.shares, strict=True)):
        race.record(TrialRecord(result.trial.choices, bool(share), share, held.figures(place)))
    bags = [[member] for member in members]
    weighted = zip(results, chosen.weights, strict=True)
    return Choice(
        plan=Plan(
            [Ingredient(result.fit().recipe, weight) for result, weight in weighted if weight],
            chosen.shift,
            replace(scale, case_control=case_control),
        ),
        model=Classifier.validated(chosen.ensemble(bags), runner, fold),
        baseline=Classifier.validated(Ensemble((members[0],)), runner, fold),
        unresampled=without.ensemble(bags) if without else None,
        trials=list(race.records.values()),
        shown=results[shown],
        notes=_notes_on(case_control, data, scale),
    )


@dataclass(frozen=True)
class _Race:
    """Successive halving. The runner has the whole table's counts, and the rows of a draw that holds all others."""

    runner: Runner
    keeps_ratio: bool  # of the classes, in each round. In a balanced draw, an oversampler would have nothing to do
    records: dict[str, TrialRecord] = field(default_factory=dict)  # each trial's last result

    def record(self, record: TrialRecord) -> None:
        self.records[repr(record.choices)] = record

    def holdout(self, fold: Fold) -> Rows:
        """Draws validation rows, weighted to stand for all."""
        draw = self._draw(Draw.of, int(HOLDOUT_VALUES / self._width / self.runner.settings.split.valid))
        valid = fold.only(self.runner.data.rows, VALID)
        holdout = Rows.concat(valid.map(lambda rows: rows[draw.keeps(rows)]).collect())
        holdout = holdout[np.argsort(holdout.lots())]
        return holdout.but(weight=draw.weights(holdout))

    def winners(self, trials: Sequence[Trial], holdout: Rows, places: int) -> list[Trial]:
        """Runs one round or two, and returns up to `places` trials."""
        rows = max(SEARCH_VALUES // self._width, FEWEST_SEARCH_ROWS)
        most = places if self.runner.data.size < ONE_WINNER_ROWS else 1
        better = self._round(trials, int(FIRST_ROUND * rows), holdout, lambda held: _better_half(held, places))
        if len(better) <= most:  # the blend at scale decides among them
            return better
        return self._round(better, rows, holdout, lambda held: _greedy_few(held, most))

    def _round(
        self, trials: Sequence[Trial], rows: int, holdout: Rows, survivors: Callable[[HeldOut], list[int]]
    ) -> list[Trial]:
        data = self.runner.data
        draw = self._draw(Draw.proportional if self.keeps_ratio else Draw.of, rows)
        log.info("Trying %d recipes on about %s rows", len(trials), f"{min(rows, data.size):,}")
        with data.rows.scope():
            results = replace(self.runner, data=draw.dataset(data)).results(trials)
        ran = [(trial, result) for trial, result in zip(trials, results, strict=True) if result.fitted]
        held = _held_out([_member(result, draw) for _, result in ran], holdout)
        figures = map(held.figures, range(len(ran)))
        for result in results:
            valid = next(figures) if result.fitted else {}
            self.record(TrialRecord(result.trial.choices, False, 0.0, valid, result.refusal))
        if not ran:
            return []
        resampled = np.array([trial.resamples for trial, _ in ran])
        return [ran[place][0] for place in _with_an_unresampled(survivors(held), held, resampled)]

    def _draw(self, planned: Callable[[np.ndarray, int, int], Draw], rows: int) -> Draw:
        settings = self.runner.settings
        return planned(self.runner.data.counts, min(rows, settings.train.max_rows), settings.seed)

    @property
    def _width(self) -> int:
        return len(self.runner.data.schema.names)


def _notes_on(case_control: CaseControl | None, data: Dataset, scale: Draw) -> list[str]:
    notes = []
    if case_control:
        notes.append(
            f"Every model, plain XGBoost too, learnt from a weighted draw: all {data.counts[1]:,} positives and "
            f"{data.counts[0]:,} negatives ({case_control.share:.1%}) of the training and validation rows, chosen by a "
            "pilot model. The test keeps all its rows."
        )
    if not scale.is_whole:
        notes.append(
            f"Past train.max_rows, every model learnt from a draw: {scale.rates[0]:.1%} of the negatives "
            f"and {scale.rates[1]:.0%} of the positives."
        )
    return notes


def _member(result: TrialResult, draw: Draw) -> Member:
    return result.fit().member.shifted(draw.shift)


def _held_out(members: Sequence[Member], holdout: Rows) -> HeldOut:
    margins = Local(members).map(lambda member: margins_of(Ensemble((member,)))(holdout)).collect()
    return HeldOut(np.array(margins), holdout.label == 1, holdout.weights)


def _better_half(held: HeldOut, fewest: int) -> list[int]:
    order = np.argsort(held.log_loss(held.margins), kind="stable")
    return sorted(order[: max(len(order) // 2, fewest)].tolist())


def _with_an_unresampled(places: list[int], held: HeldOut, resampled: np.ndarray) -> list[int]:
    """Adds the best trial without resampling, or the gain of the other recipes would count as resampling's."""
    if resampled.all() or not resampled[places].all():
        return places
    losses = np.where(resampled, np.inf, held.log_loss(held.margins))
    return sorted([*places, int(losses.argmin())])


def _greedy_few(held: HeldOut, most: int) -> list[int]:
    return np.flatnonzero(greedy_weights(held, np.ones(len(held.margins), bool), most)).tolist()
