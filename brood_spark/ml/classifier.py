"""An Estimator that resamples only while it fits."""

from typing import Any

from pyspark.ml import Pipeline
from pyspark.ml.classification import FMClassifier
from pyspark.ml.pipeline import PipelineReader
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from brood_spark.core.settings import OVERSAMPLERS, steps_of, validated
from brood_spark.errors import InputError
from brood_spark.ml.samplers import Sampler
from brood_spark.ml.vectors import column, named_slots


class ResampledClassifier(Pipeline):
    """Fits `classifier` to the rows that `sampler` returns, and gives the classifier's model alone.

    So neither predictions nor validation folds ever hold artificial rows. The classifier may be a Pipeline
    that ends in one. This is a Pipeline itself because CrossValidator looks for nested Params only there.

    Parameters
    ----------
    sampler : Sampler
    classifier : Estimator
        Rows that its validation column marks reach it as they are, and the sampler never sees them.

    Examples
    --------
    >>> from pyspark.ml.classification import LogisticRegression
    >>> from pyspark.ml.linalg import Vectors
    >>> from brood_spark.ml import SMOTE
    >>> rows = spark.createDataFrame([(Vectors.dense(x), float(x > 7)) for x in range(10)], ["features", "label"])
    >>> ResampledClassifier(SMOTE(ratio=1), LogisticRegression(maxIter=2)).fit(rows).transform(rows).count()
    10
    """

    def __init__(self, sampler: Sampler | None = None, classifier: Any = None) -> None:
        super().__init__(stages=[sampler, classifier] if sampler else [])

    def getSampler(self) -> Any:
        return self.getStages()[0]

    def getClassifier(self) -> Any:
        return self.getStages()[1]

    def _fit(self, dataset: DataFrame) -> Any:
        sampler = self.getSampler()
        classifier = self.getClassifier()
        last: Any = classifier.getStages()[-1] if isinstance(classifier, Pipeline) else classifier
        label = sampler.getLabelCol()
        steps = steps_of(sampler.method())
        soft = "brood" in steps and not validated(sampler.chosen_settings()).brood.hard_labels
        weighted = soft or "weights" in steps
        if last.getOrDefault("labelCol") != label:
            raise InputError(f"The sampler's labelCol is {label!r}, and the classifier's is not. Make them the same.")
        if weighted:
            _check_takes_weights(last, soft)
        if sampler.isSet(sampler.inputCols) and set(steps) & {"brood", *OVERSAMPLERS} - {"random"}:
            _check_features_follow(dataset, last, sampler.getInputCols())
        if soft:
            labels = {row[0] for row in dataset.select(column(label)).dropna().distinct().head(3)}
            if not labels <= {0, 1}:
                raise InputError(f"BROOD's soft targets need the labels 0 and 1, and {label!r} holds {sorted(labels)}.")
            sampler = sampler.copy({sampler.positive: 1}) if sampler.getPositive() is None else sampler
        held_out = _chosen(last, "validationIndicatorCol", "validation_indicator_col")
        is_held_out = f.coalesce(column(held_out), f.lit(False)) if held_out else f.lit(False)
        rows = sampler.transform(dataset.where(~is_held_out)).where("_class IS NOT NULL")
        if soft:
            rows = _as_weighted_pairs(rows, label, int(float(sampler.getPositive())))
        if held_out:
            validation = dataset.where(is_held_out).where(column(label).isNotNull()).withColumn("_weight", f.lit(1.0))
            rows = rows.unionByName(validation, allowMissingColumns=True)
        if weighted:
            weight = _chosen(last, "weightCol")
            rows = rows.withColumn("_weight", f.col("_weight") * (column(weight) if weight else 1))
            classifier = classifier.copy({last.weightCol: "_weight"})
        rows = rows.persist()
        try:
            return classifier.fit(rows)
        finally:
            rows.unpersist()

    @classmethod
    def read(cls) -> PipelineReader:
        return _Reader(cls)


class _Reader(PipelineReader):
    def load(self, path: str) -> ResampledClassifier:
        stored: Any = super().load(path)
        return ResampledClassifier(*stored.getStages())._resetUid(stored.uid)


def _chosen(classifier: Any, *params: str) -> str | None:
    """Returns the column in the first of these Params that the classifier has and has set."""
    known = (name for name in params if classifier.hasParam(name) and classifier.isDefined(name))
    return next(filter(None, map(classifier.getOrDefault, known)), None)


def _check_features_follow(dataset: DataFrame, classifier: Any, changed: list[str]) -> None:
    """Refuses a features Vector that was not assembled straight from the sampler's input columns.

    An artificial row takes other columns from its parent, so a Vector has to say where its slots came from.
    """
    name = _chosen(classifier, "featuresCol")
    if name in dataset.columns and not set(changed) <= set(named_slots(dataset.schema[str(name)]).values()):
        raise InputError(
            f"The classifier reads {name!r}, which was not assembled straight from inputCols, so new rows would keep "
            "their parents' values. Give the sampler featuresCol instead, or move the stages that make it into "
            "the classifier's Pipeline."
        )


def _check_takes_weights(classifier: Any, soft: bool) -> None:
    name = type(classifier).__name__
    if not classifier.hasParam("weightCol") or isinstance(classifier, FMClassifier):  # FM has the Param, and ignores it
        needed = "BROOD's soft targets reach a classifier as row weights" if soft else "ClassWeights sets row weights"
        raise InputError(f"{needed}, and {name} takes none. Use one with a weightCol, such as GBTClassifier.")
    if soft and not classifier.hasParam("probabilityCol"):
        raise InputError(f"BROOD's soft targets are probabilities, and {name} learns none. Use another classifier.")


def _as_weighted_pairs(rows: DataFrame, label: str, positive: int) -> DataFrame:
    """Turns each row with a soft target t into a positive row of weight t and a negative one of weight 1 - t.

    Their log loss equals the log loss toward t.
    """
    sides = f.expr(
        f"explode(array(struct({positive}d AS y, _target AS w), struct({1 - positive}d AS y, 1 - _target AS w)))"
    )
    rows = rows.withColumn("_side", sides).where("_side.w > 0")
    return rows.withColumns({label: f.col("_side.y"), "_weight": f.expr("_weight * _side.w")}).drop("_side")
