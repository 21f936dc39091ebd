"""Columns and labels of every type: transform and toSql both give the label that was learnt."""

import pytest
from chispa import assert_df_equality
from pyspark.sql import functions

from clusterspark import DecisionTree, DecisionTreeModel
from clusterspark.datasets import agrawal
from clusterspark.trees import predicting

TEXTS = ["it's", "back\\slash\\", "${spark.app.name}", "') OR 1=1 --", "", 'é\n"`', "CASE "]
# Each gives a value for n from 0 to 6.
COLUMNS = {
    "whole": "int(n) - 3",
    "huge": "9007199254740993 + n * 4",
    "single": "float(n / 10)",
    "extreme": "double(elt(n + 1, '-inf', '-1e308', '-0.0', '5e-324', '1e308', 'inf', 'nan'))",
    "money": "cast(n / 100 as decimal(9, 2))",
    "day": "date_add(date'1969-12-29', n)",
    "ancient": "date_from_unix_date(n - 800000)",
    "moment": "timestamp_micros(1711846800000000 + n - 3)",
    "far": "timestamp_micros(253402300000000000 + n * 64)",
    "local": "timestamp_ntz'2024-03-31 01:30:00' + make_dt_interval(0, 0, n * 20, 0.000001)",
}


@pytest.fixture(params=[10**6, 0], ids=["in-sql", "in-python"])
def either_route(request, monkeypatch):
    monkeypatch.setattr(predicting, "_LARGEST_IN_SQL", request.param)


@pytest.fixture
def values(spark):
    texts = functions.array(*map(functions.lit, TEXTS))
    numbers = spark.range(7, numPartitions=1).selectExpr("int(id) n")
    return numbers.selectExpr("n", *(f"{sql} {name}" for name, sql in COLUMNS.items())).select(
        "*", texts[functions.col("n")].alias("text")
    )


def assert_learnt(model, df):
    found = model.transform(df).select("label", "prediction", functions.expr(model.toSql()))
    label, prediction, by_sql = (functions.col(name) for name in "abc")
    found = found.toDF(*"abc")
    assert found.select((label == prediction) & (label == by_sql)).distinct().collect() == [(True,)]


@pytest.mark.parametrize("categorical", [False, True], ids=["ordered", "categorical"])
def test_every_type_of_feature(spark, values, conf, either_route, categorical):
    names = [*COLUMNS, "text"]
    # Each column decides the label of its own rows, and is null in the others.
    rows = values.crossJoin(spark.range(len(names)).toDF("own")).selectExpr(
        *(f"if(own = {at}, {name}, null) {name}" for at, name in enumerate(names)),
        "if(n = 6, 0, own * 2 + n % 2 + 1) label",
    )
    with conf("spark.sql.session.timeZone", "Europe/Berlin"):  # 02:00 to 03:00 did not exist
        tree = DecisionTree(
            pruning="none", maxDepth=100, categoricalCols=names if categorical else None
        )
        model = tree.fit(rows)
        assert_learnt(model, rows)
    assert len(model.rules()) == (model.numNodes + 1) // 2


@pytest.mark.parametrize(
    "label",
    [
        "text",
        "n > 2",
        "money",
        "day",
        "moment",
        "local",
        "array(n, null)",
        "struct(text, day)",
        "binary(text)",
    ],
)
def test_every_type_of_label(values, label, tmp_path):
    df = values.selectExpr("n", f"{label} label")
    model = DecisionTree(pruning="none").fit(df)
    if label in ("text", "struct(text, day)"):
        model.save(str(tmp_path))
        model = DecisionTreeModel.load(str(tmp_path))
    kinds = dict(model.transform(df).dtypes)
    assert kinds["prediction"] == ("double" if label == "money" else kinds["label"])
    assert_learnt(model, df)


@pytest.mark.parametrize("escaped", ["true", "false"])
def test_names_and_values_stay_text(spark, values, conf, escaped):
    name = "a.b `${spark.app.name}` 'c'; --"
    df = values.select(functions.col("text").alias(name), functions.col("text").alias("label"))
    with conf("spark.sql.parser.escapedStringLiterals", escaped):
        model = DecisionTree(pruning="none").fit(df)
        assert_learnt(model, df)
        df.createOrReplaceTempView("texts")
        found = spark.sql(f"SELECT {model.toSql()} FROM texts").collect()
    assert [row[0] for row in found] == TEXTS


def test_a_large_tree_on_rows_with_gaps_and_new_categories(spark):
    def people(seed, cars):
        df = agrawal(spark, 2000, 7, 0.2, seed)
        gaps = functions.expr(
            "CASE hyears WHEN 1 THEN double('nan') WHEN 2 THEN null ELSE loan END"
        )
        return df.withColumns({"loan": gaps, "car": functions.expr(f"nullif(car % {cars}, 3)")})

    model = DecisionTree(pruning="none", categoricalCols=["car"]).fit(people(0, 15))
    assert model.numNodes > 500
    fresh = people(1, 20).withColumn(
        "age", functions.expr("if(age = 30, double('nan'), age + 0.4)")
    )
    by_transform = model.transform(fresh).select("salary", "prediction")
    by_sql = fresh.select("salary", functions.expr(model.toSql()).alias("prediction"))
    assert_df_equality(by_transform, by_sql, ignore_nullable=True)


def test_an_array_column(spark):
    df = spark.range(50).selectExpr("array(id % 3, id % 5) features", "id % 5 > 1 label")
    assert_learnt(DecisionTree().fit(df), df)
