"""DecisionTree on Spark: the same tree by every route, and the pitfalls of real columns."""

import numpy as np
import pytest
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from pyspark.sql import functions
from sklearn.tree import DecisionTreeClassifier

from clusterspark import ClassificationEvaluator, DecisionTree, InputError
from clusterspark.core.tree.rules import Rules
from clusterspark.core.tree.sprint import grow
from clusterspark.datasets import agrawal
from tests.support import labels_of
from tests.trees import Reference, mixed_table, preorder

BUDGET = "spark.clusterspark.memoryBudget"
FEATURES = [f"x{place}" for place in range(6)]


def fit_mixed(table, lines, partitions=2, **params):
    """x2 becomes text, and x5 a boolean."""
    df = table(lines[:6].T, label=lines[-2].astype(int), w=lines[-1]).repartition(partitions)
    colour = functions.when(~functions.isnan("x2"), df.x2.cast("string"))
    df = df.withColumns({"x2": colour, "x5": df.x5 > 0})
    return DecisionTree(featuresCols=FEATURES, weightCol="w", **params).fit(df)


def outline(model):
    return model.toDebugString.split("\n", 1)[1]


def accuracy(model, df):
    return ClassificationEvaluator().evaluate(model.transform(df))


@pytest.mark.parametrize(
    ("budget", "partitions", "impurity"), [("128m", 1, "entropy"), ("16k", 3, "gini")]
)
def test_it_is_the_brute_force_tree(table, conf, budget, partitions, impurity):
    lines, categories = mixed_table(500, classes=3, weighted=True)
    with conf(BUDGET, budget):
        model = fit_mixed(table, lines, partitions, impurity=impurity, maxDepth=4, pruning="none")
    expected = grow(lines, categories, Rules.of(6, 3, impurity, 4, pruned=False)).tree
    Reference(lines, categories, impurity, max_depth=4).check(expected)
    assert preorder(model._learnt.tree) == preorder(expected)
    np.testing.assert_array_equal(
        model._learnt.tree.nodes["threshold"], expected.nodes["threshold"]
    )


def test_fractional_weights_give_one_tree_on_every_route(table, conf):
    lines, _ = mixed_table(6000)
    lines[-1] = np.random.default_rng(0).dirichlet(np.ones(6000))  # they add up to 1
    in_memory = fit_mixed(table, lines, maxDepth=5)
    with conf(BUDGET, "200k"):
        by_passes = fit_mixed(table, lines[:, ::-1], 5, maxDepth=5, seed=1)
    assert in_memory.numNodes > 9
    assert outline(by_passes) == outline(in_memory)
    assert sum(rule.weight for rule in by_passes.rules()) == pytest.approx(1)


def test_a_doubtful_split_is_settled_by_counting(table, conf, caplog):
    rng = np.random.default_rng(0)
    values = rng.permutation(4000) // 4
    # The halves differ by just too little to pay for a threshold among 1,000 values.
    labels = np.zeros(4000, bool)
    for half, share in ((values < 500, 0.4625), (values >= 500, 0.5375)):
        order = np.flatnonzero(half)[np.argsort(values[half])]
        labels[order] = np.diff(np.floor(share * np.arange(2001) + 0.5)) > 0
    df = table(values[:, None], label=labels).drop("id")
    with conf(BUDGET, "32k"), caplog.at_level("INFO", "clusterspark"):
        by_passes = DecisionTree(maxDepth=1).fit(df)
    assert "pruning doubts" in caplog.text
    assert outline(by_passes) == outline(DecisionTree(maxDepth=1).fit(df))


def test_early_stopping_changes_only_the_work(table):
    lines, _ = mixed_table(2000, classes=4)
    late, one, several = (
        fit_mixed(table, lines, earlyStopping=bound) for bound in ("none", "public1", "publicS")
    )
    assert outline(late) == outline(one) == outline(several)
    assert several.summary.numNodesBuilt < one.summary.numNodesBuilt < late.summary.numNodesBuilt


def test_outputs_are_scikit_learns(table):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 4)).astype(np.float32)
    labels = (rows[:, :3] + rng.normal(size=(3000, 3))).argmax(axis=1) * 10
    df = table(rows, label=labels)
    model = DecisionTree(featuresCols=FEATURES[:4], maxDepth=4, pruning="none").fit(df)
    theirs = DecisionTreeClassifier(max_depth=4).fit(rows, labels)
    found = sorted(model.transform(df).collect())
    assert model.classes == [0, 10, 20]
    assert [row.prediction for row in found] == theirs.predict(rows).tolist()
    np.testing.assert_allclose([row.probability for row in found], theirs.predict_proba(rows))
    sizes = theirs.tree_.n_node_samples[theirs.apply(rows)]
    assert [sum(row.rawPrediction) for row in found] == sizes.tolist()
    np.testing.assert_allclose(model.featureImportances, theirs.feature_importances_)
    assert (model.numNodes, model.depth) == (theirs.tree_.node_count, 4)
    assert model.summary.accuracy == pytest.approx(theirs.score(rows, labels))


def test_agrawal_is_learnt_through_its_noise(spark):
    model = DecisionTree().fit(agrawal(spark, 100_000, labelNoise=0.05))
    assert model.numNodes < model.summary.numNodesBuilt / 20
    assert accuracy(model, agrawal(spark, 20_000, seed=1)) > 0.98


def test_a_thousand_categories_and_one_that_is_new(spark, any_budget):
    df = spark.range(8000).selectExpr("concat('c', id % 1000) c", "abs(hash(id % 1000)) % 3 label")
    model = DecisionTree().fit(df)
    assert (model.numNodes, accuracy(model, df)) == (5, 1)
    strangers = spark.createDataFrame([("new",), (None,)], "c string")
    assert {row.prediction for row in model.transform(strangers).collect()} <= {0, 1, 2}


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        ("string(id)", "another value in every row"),
        ("string(id div 2)", None),
        ("id", None),
        ("timestamp_seconds(id * 977)", None),
    ],
)
def test_an_id_is_not_memorised(spark, extra, warning):
    noisy = "(hash(id) > 0) != (pmod(hash(id, 1), 5) = 0) label"
    df = spark.range(4000).selectExpr(f"{extra} extra", "hash(id) useful", noisy)
    model = DecisionTree().fit(df)
    assert model.featureImportances.toArray().tolist() == [0, 1]
    assert model.numNodes == 3
    assert [warning in text for text in model.summary.warnings] == ([True] if warning else [])


def test_a_column_of_too_many_categories_is_left_out(spark, any_budget):
    df = spark.range(3000).selectExpr("string(id % 51) c", "id % 7 x", "id % 7 > 2 label")
    model = DecisionTree(maxCategories=50).fit(df)
    assert "'c' was left out, as it has over 50 distinct values" in model.summary.warnings[0]
    assert accuracy(model, df) == 1


def test_null_labels_are_counted_and_null_features_are_used(spark):
    df = spark.range(1000).selectExpr(
        "id", "if(id % 2 = 0, id, null) x", "if(id < 30, null, id % 2) label", "string(null) blank"
    )
    model = DecisionTree(featuresCols=["blank", "x"]).fit(df)
    assert (model.summary.numInvalid, model.summary.invalidCounts) == (30, {"label": 30})
    assert labels_of(model, df) == [0, 1] * 500
    assert [rule.conditions for rule in model.rules()] == [["x is not missing"], ["x is missing"]]
    with pytest.raises(InputError, match=r"^Column 'label' has a null label"):
        DecisionTree(handleInvalid="error").fit(df)
    with pytest.raises(InputError, match=r"\(label: 30\), which is more than maxInvalid"):
        DecisionTree().fit(df.where("id < 100"))


def test_sparse_dense_and_null_vectors(spark):
    rows = [(0, Vectors.sparse(2, {1: 5}), "a"), (1, Vectors.dense(0, 0), "b"), (2, None, "c")]
    df = spark.createDataFrame(rows, ["id", "features", "label"])
    model = DecisionTree(pruning="none").fit(df)
    assert labels_of(model, df) == ["a", "b", "c"]
    with pytest.raises(InputError, match="Give toSql the names of 2 plain columns"):
        model.toSql()
    assert "`second`" in model.toSql(["first", "second"])


def test_rules_and_outline(spark):
    df = spark.range(600).selectExpr(
        "id % 100 age",
        "elt(int(id / 200) + 1, 'red', 'green', 'blue') colour",
        "if(id % 100 between 20 and 69 and id < 200, 'yes', 'no') label",
    )
    model = DecisionTree().fit(df)
    assert [str(rule) for rule in model.rules()] == [
        "If colour != 'red': 'no' (100.0% of 400)",
        "If colour = 'red' and 19.5 < age <= 69.5: 'yes' (100.0% of 100)",
        "If colour = 'red' and age > 69.5: 'no' (100.0% of 60)",
        "If colour = 'red' and age <= 19.5: 'no' (100.0% of 40)",
    ]
    assert outline(model).startswith("  If (colour = 'red')\n   If (age <= 69.5)\n    If (age <=")


def test_with_mllibs_evaluators_and_in_a_cross_validator(spark, tmp_path):
    df = agrawal(spark, 3000, function=1, labelNoise=0.1)
    assembled = VectorAssembler(inputCols=df.columns[:-1], outputCol="features").transform(df)
    model = DecisionTree().fit(assembled)
    assert "`age` <= 39.5D" in model.toSql()
    scored = model.transform(assembled)
    assert BinaryClassificationEvaluator().evaluate(scored) > 0.85
    for metric in ("accuracy", "f1", "weightedPrecision"):
        theirs = MulticlassClassificationEvaluator(metricName=metric).evaluate(scored)
        assert ClassificationEvaluator(metricName=metric).evaluate(scored) == pytest.approx(theirs)

    tree = DecisionTree()
    grid = ParamGridBuilder().addGrid(tree.maxDepth, [1, 3]).build()
    search = CrossValidator(
        estimator=tree, estimatorParamMaps=grid, evaluator=ClassificationEvaluator(), numFolds=2
    )
    search.fit(df.withColumn("label", df.label.cast("string"))).save(str(tmp_path / "search"))
    assert CrossValidatorModel.load(str(tmp_path / "search")).bestModel.getMaxDepth() == 3


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"labelCol": "labl"}, r"no column 'labl'. Did you mean 'label'\?"),
        ({"labelCol": "id"}, "'id' has over 1,024 distinct labels"),
        ({"featuresCols": ["id", "label"]}, "'label' is the label"),
        ({"featuresCols": ["pair"]}, "'pair' has type array<bigint>.*Give it as featuresCol"),
        ({"featuresCols": ["id"], "categoricalCols": ["text"]}, "not a feature: text"),
        ({"featuresCols": ["text"]}, "each is an id or free text"),
    ],
)
def test_mistakes_are_named(spark, params, message):
    df = spark.range(1100).selectExpr("*", "id % 2 label", "array(id, 1) pair", "string(id) text")
    with pytest.raises(InputError, match=message):
        DecisionTree(**params).fit(df)
