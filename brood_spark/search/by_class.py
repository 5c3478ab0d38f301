"""The search for a model of many classes: the two-class search, for each class against the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brood_spark.core.blocks import Blocks
from brood_spark.core.progress import log
from brood_spark.core.rows import Rows
from brood_spark.core.settings.definitions import Train
from brood_spark.inputs.dataset import Dataset
from brood_spark.model.classes import ClassEnsembles, combined
from brood_spark.model.ensemble import Ensemble
from brood_spark.search.choice import Choice, Classifier
from brood_spark.search.plan import Plan, PlanFit
from brood_spark.search.stand_ins import StandIns
from brood_spark.search.trials import Runner

CLASS_FOLDS = 3  # on a small table; the classes multiply the cost of each
TRIALS = 4  # for each class, unless `train.trials` is set. More cost more than they gain


def against_the_rest(data: Dataset) -> list[Dataset]:
    """Labels the rows once for each class, which is then the positive one. For the largest class, the rest is.

    So the positives stay the rare side, which is what the draws and the samplers expect.
    """
    ordinary = data.all_classes.index(data.classes[0])
    classes = len(data.all_classes)
    sizes = data.rows.map(lambda rows: np.bincount(rows.class_numbers, minlength=classes)).reduce(np.add)

    def of_class(number: int) -> Dataset:
        is_flipped = number == ordinary

        def labelled(block: Rows) -> Rows:
            return block.but(label=((block.class_numbers == number) != is_flipped).astype(np.int32), kind=None)

        label = data.all_classes[number]
        counts = np.array([sizes.sum() - sizes[number], sizes[number]])
        return replace(
            data,
            rows=data.rows.map(labelled),
            classes=(label, f"not {label}") if is_flipped else (f"not {label}", label),
            counts=counts[::-1] if is_flipped else counts,
            all_classes=(),
        )

    return list(map(of_class, range(classes)))


@dataclass(frozen=True)
class ClassPlans:
    each: Sequence[Plan]
    ordinary: int

    def drawn(self, runner: Runner) -> tuple["ClassPlans", Runner]:
        """Draws nothing, since each class has a draw of its own."""
        return self, runner

    def fit(self, runner: Runner) -> PlanFit:
        datasets = against_the_rest(runner.data)
        if not all(data.counts.all() for data in datasets):
            return PlanFit(None, ["A class has no rows."])
        fits = [plan.fit(replace(runner, data=data)) for plan, data in zip(self.each, datasets, strict=True)]
        ensembles = tuple(fit.ensemble for fit in fits if isinstance(fit.ensemble, Ensemble))
        refusals = [refusal for fit in fits for refusal in fit.refusals]
        return PlanFit(ClassEnsembles(ensembles, self.ordinary) if len(ensembles) == len(fits) else None, refusals)  # type: ignore[arg-type]


@dataclass(frozen=True)
class ClassStandIns:
    """Offers what `StandIns` does, from those of each class."""

    rows: Blocks[Rows]
    by_class: Sequence[StandIns]

    @property
    def hold_one_part(self) -> bool:
        return all(stand_ins.hold_one_part for stand_ins in self.by_class)

    @property
    def held_out_rows(self) -> Blocks[Rows]:
        holds = [stand_ins.holds for stand_ins in self.by_class]
        return self.rows.map(lambda block: block[np.all([flags(block) for flags in holds], axis=0)])

    def margins_for(self, ensemble: ClassEnsembles) -> Callable[[Rows], np.ndarray]:
        each = [stand_ins.margins_for(own) for stand_ins, own in zip(self.by_class, ensemble.members, strict=True)]
        ordinary = ensemble.ordinary
        return lambda rows: combined(np.column_stack([margins(rows) for margins in each]), ordinary)[0]


def choose_by_class(runner: Runner, choose: Callable[[Runner], Choice]) -> Choice:
    """Runs a two-class search for each class, and joins the results."""
    data = runner.data
    train = runner.settings.train
    limit = train.time_limit and train.time_limit / len(data.all_classes)
    train = replace(train, trials=TRIALS if train.trials == Train.trials else train.trials, time_limit=limit)
    choices = []
    for label, of_class in zip(data.all_classes, against_the_rest(data), strict=True):
        log.info("Class %r", label)
        choices.append(choose(replace(runner, data=of_class, settings=replace(runner.settings, train=train))))
    ordinary = data.all_classes.index(data.classes[0])

    def joined(classifiers: list[Classifier]) -> Classifier:
        ensemble = ClassEnsembles(tuple(classifier.ensemble for classifier in classifiers), ordinary)  # type: ignore[misc]
        return Classifier(ensemble, ClassStandIns(data.rows, [classifier.stand_ins for classifier in classifiers]))  # type: ignore[arg-type,misc]

    model = joined([choice.model for choice in choices])
    is_plain = all(choice.model is choice.baseline for choice in choices)
    unresampled = tuple(choice.unresampled or choice.model.ensemble for choice in choices)
    labelled = list(zip(data.all_classes, choices, strict=True))
    return Choice(
        plan=ClassPlans([choice.plan for choice in choices], ordinary),  # type: ignore[arg-type]
        model=model,
        baseline=model if is_plain else joined([choice.baseline for choice in choices]),
        unresampled=ClassEnsembles(unresampled, ordinary) if any(choice.unresampled for choice in choices) else None,  # type: ignore[arg-type]
        trials=[
            replace(trial, choices={"class": label, **trial.choices})
            for label, choice in labelled
            for trial in choice.trials
        ],
        shown=replace(choices[ordinary - 1].shown, picture=None),
        notes=[f"Class {label!r}: {note}" for label, choice in labelled for note in choice.notes],
    )
