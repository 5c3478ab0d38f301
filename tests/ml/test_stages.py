"""The pyspark.ml stages."""

import doctest

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import (
    FMClassifier,
    GBTClassifier,
    LinearSVC,
    LogisticRegression,
    MultilayerPerceptronClassifier,
)
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import functions as f
from scipy import optimize, special

from brood_spark import ml, sklearn
from brood_spark.errors import InputError
from tests.data import ROOT, blobs, frame_of, sorted_rows

NAMES = ["x0", "x1", "x2"]
ASSEMBLER = {"inputCols": NAMES, "outputCol": "features"}


@pytest.fixture
def table(to_spark):
    return to_spark(frame_of(*blobs()))


@pytest.mark.parametrize("form", ["vector", "array", "named"])
def test_every_form_of_features_gives_the_same_rows(table, form):
    stage = ml.SMOTE(ratio=1).setK(3)
    if form == "named":
        found = stage.setInputCols(NAMES).transform(table.selectExpr("*", "x0 * x0 AS other")).select(NAMES).collect()
    else:
        packed = (
            VectorAssembler(**ASSEMBLER).transform(table)
            if form == "vector"
            else table.selectExpr("*", "array(x0, x1, x2) AS features")
        )
        found = [list(row.features) for row in stage.transform(packed).collect()]
    expected = sklearn.SMOTE(k_neighbors=3, random_state=0).fit_resample(*blobs())[0]
    np.testing.assert_array_equal(sorted_rows(np.array(found)), sorted_rows(expected))


@pytest.mark.parametrize(
    ("name", "params", "parameters"),
    [
        ("RepeatedEditedNearestNeighbours", {"rounds": 2, "cell_rows": 250}, {"max_iter": 2}),
        ("AllKNN", {"k": 2, "vote": True}, {"n_neighbors": 2, "kind_sel": "mode"}),
        ("InstanceHardnessThreshold", {"ratio": 1, "folds": 3}, {"cv": 3, "random_state": 0}),
        ("KMeansSMOTE", {"ratio": 1, "k": 2, "clusters": 12}, {"kmeans_estimator": 12, "random_state": 0}),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_stage_gives_the_rows_of_the_scikit_learn_class(table, name, params, parameters):
    rows = getattr(ml, name)(inputCols=NAMES, **params).transform(table.repartition(3)).select(NAMES).collect()
    expected = getattr(sklearn, name)(**parameters).fit_resample(*blobs())[0]
    np.testing.assert_array_equal(sorted_rows(np.array(rows)), sorted_rows(expected))


def test_indexed_categories_in_a_vector_stay_categories(table):
    stages = [
        StringIndexer(inputCol="town", outputCol="code"),
        VectorAssembler(inputCols=["x0", "code"], outputCol="features"),
    ]
    table = table.selectExpr("*", "string(abs(hash(x1)) % 3) AS town")
    result = ml.SMOTE().transform(Pipeline(stages=stages).fit(table).transform(table))
    assert {row.features[1] for row in result.where("_origin = 'smote'").collect()} == {0, 1, 2}


def test_a_reloaded_pipeline_gives_one_prediction_for_each_row_and_learns_the_soft_targets(table, tmp_path):
    wrapper = ml.ResampledClassifier(ml.BROOD(c_ood_1=2), LogisticRegression(tol=1e-10))
    Pipeline(stages=[VectorAssembler(**ASSEMBLER), wrapper]).save(str(tmp_path / "pipeline"))
    Pipeline.load(str(tmp_path / "pipeline")).fit(table).save(str(tmp_path / "model"))
    model = PipelineModel.load(str(tmp_path / "model"))
    assert model.transform(table.drop("label")).where("prediction IS NOT NULL").count() == 400

    X, y = blobs()
    samples = sklearn.BROOD(c_ood_1=2).sample(X, y)
    rows, targets = np.insert(np.vstack([X, samples.X]), 3, 1, axis=1), np.append(y, samples.targets)
    expected = optimize.root(lambda beta: rows.T @ (special.expit(rows @ beta) - targets), np.zeros(4)).x
    np.testing.assert_allclose([*model.stages[1].coefficients, model.stages[1].intercept], expected, atol=1e-4)


def test_cross_validation_tunes_both_parts_on_real_rows(table, tmp_path):
    sampler, classifier, tested = ml.RandomOverSampler(), LogisticRegression(maxIter=3), []

    class Counting(BinaryClassificationEvaluator):
        def _evaluate(self, dataset):
            tested.append(dataset.count())
            return dataset.selectExpr("avg(prediction)").first()[0]

    grid = ParamGridBuilder().addGrid(sampler.ratio, [0.2, 1]).addGrid(classifier.regParam, [0.01]).build()
    search = CrossValidator(estimator=ml.ResampledClassifier(sampler, classifier), estimatorParamMaps=grid, numFolds=2)
    search.setEvaluator(BinaryClassificationEvaluator()).save(str(tmp_path / "search"))
    found = (
        CrossValidator.load(str(tmp_path / "search"))
        .setEvaluator(Counting())
        .fit(VectorAssembler(**ASSEMBLER).transform(table))
    )
    assert sum(tested) == 2 * 400
    assert found.avgMetrics[1] > found.avgMetrics[0]
    assert found.bestModel.getRegParam() == 0.01


@pytest.mark.parametrize("classifier", [MultilayerPerceptronClassifier, FMClassifier, LinearSVC])
def test_a_classifier_that_cannot_take_soft_targets_is_refused(table, classifier):
    with pytest.raises(InputError, match=f"soft targets.*{classifier.__name__}"):
        ml.ResampledClassifier(ml.BROOD(), classifier()).fit(table)


def test_a_stored_stage_still_loads(spark):
    stage = ml.BROOD.load(str(ROOT / "tests" / "stored" / "stage-v1"))
    assert (stage.getWidth(), stage.getCOod1(), stage.method()) == ("knn", 5, "rose+brood")


def test_stages_that_drop_rows_keep_those_that_memory_keeps(table, tmp_path):
    ml.Chain("smote+enn", settings={"oversample.ratio": 1}, inputCols=NAMES).save(str(tmp_path / "chain"))
    for stage, sampler in [
        (ml.Chain.load(str(tmp_path / "chain")), sklearn.SMOTEENN(random_state=0)),
        (ml.NearMiss(ratio=1, version=2, inputCols=NAMES), sklearn.NearMiss(version=2)),
    ]:
        found = np.array(stage.transform(table).select(NAMES).collect())
        np.testing.assert_array_equal(sorted_rows(found), sorted_rows(sampler.fit_resample(*blobs())[0]))


class Watched(GBTClassifier):
    """Returns the rows that it was given."""

    def _fit(self, dataset):
        return dataset.toPandas()


def test_validation_rows_are_left_alone_and_an_assembled_vector_follows_the_columns(table):
    table = VectorAssembler(**ASSEMBLER).transform(table.selectExpr("*", "x2 > 2 AS held"))
    wrapper = ml.ResampledClassifier(ml.SMOTE(ratio=1, inputCols=NAMES), Watched(validationIndicatorCol="held"))
    seen = wrapper.fit(table)
    X, y = blobs()
    held = X[:, 2] > 2
    np.testing.assert_array_equal(sorted_rows(seen[seen.held][NAMES].to_numpy()), sorted_rows(X[held]))
    expected = sklearn.SMOTE(random_state=0).fit_resample(X[~held], y[~held])[0]
    np.testing.assert_array_equal(
        sorted_rows(np.array(list(map(list, seen[~seen.held].features)))), sorted_rows(expected)
    )


def test_a_vector_that_cannot_follow_the_columns_is_refused(table):
    table = table.withColumn("features", array_to_vector(f.array(*NAMES)))
    with pytest.raises(InputError, match="not assembled straight from inputCols"):
        ml.ResampledClassifier(ml.SMOTE(inputCols=NAMES), LogisticRegression()).fit(table)


def test_an_encoders_slots_stay_one_hot(table):
    stages = [
        OneHotEncoder(inputCol="code", outputCol="town"),
        VectorAssembler(inputCols=["x0", "town"], outputCol="features"),
    ]
    table = table.selectExpr("*", "abs(hash(x1)) % 4 AS code")
    result = ml.DistanceSMOTE(ratio=1).transform(Pipeline(stages=stages).fit(table).transform(table))
    assert {sum(row.features.toArray()[1:]) for row in result.where("_origin != 'real'").collect()} == {0, 1}


@pytest.mark.parametrize("documented", [ml.samplers.Sampler, ml.ResampledClassifier])
def test_the_examples_run(spark, documented):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder(recurse=False).find(documented, extraglobs={"spark": spark}):
        runner.run(example)
    assert runner.tries and not runner.failures
