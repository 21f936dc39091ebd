import numpy as np
import pytest
from chispa import assert_df_equality
from sklearn import metrics

from clusterspark import InputError
from clusterspark.datasets import agrawal
from clusterspark.metrics import confusion


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_scores_are_scikit_learns(table):
    rng = np.random.default_rng(0)
    actual, guessed = rng.choice(list("abc"), 300), rng.choice(["a", "b", "d", None], 300)
    weights = rng.random(300)
    df = table(weights[:, None], label=[None, *actual[1:]], prediction=guessed.tolist())
    found = confusion(df, weightCol="x0")
    pair, options = (actual[1:], guessed[1:].astype(str)), {"sample_weight": weights[1:]}
    assert found.classes == list("abcd")
    expected = metrics.confusion_matrix(*pair, labels=found.classes, **options)
    np.testing.assert_allclose(found.matrix, expected)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(*pair, **options))
    assert found.balancedAccuracy == pytest.approx(
        metrics.balanced_accuracy_score(*pair, **options)
    )
    scores = metrics.precision_recall_fscore_support(
        *pair, average="weighted", zero_division=0, **options
    )
    assert (found.weightedPrecision, found.weightedRecall, found.f1) == pytest.approx(scores[:3])
    with pytest.raises(InputError, match="differ in type: double, string"):
        confusion(df, predictionCol="x0")


def test_agrawals_functions(spark):
    df = agrawal(spark, 3000).toPandas()
    age, level, loan = df.age // 20 - 1, df.elevel, df.loan / 1000
    age, salary, income = age.clip(upper=2), df.salary / 1000, (df.salary + df.commission) / 1000

    def within(values, lows, width):
        return (np.choose(age, lows) <= values) & (values <= np.choose(age, lows) + width)

    paid, taught = within(salary, [50, 75, 25], 50), within(level, [-1, 1, 2], 2)
    equity = df.hvalue / 10_000 * (df.hyears - 20).clip(lower=0)
    group_a = [
        age != 1,
        paid,
        taught,
        np.where(taught, within(salary, [25, 50, 50], 50), paid),
        np.where(paid, within(loan, [100, 200, 300], 200), within(loan, [200, 300, 100], 200)),
        within(income, [50, 75, 25], 50),
        income * 2 / 3 - loan / 5 > 20,
        income * 2 / 3 - 5 * level > 20,
        income * 2 / 3 - 5 * level - loan / 5 > 10,
        income * 2 / 3 - 5 * level + equity / 5 > 10,
    ]
    for function, expected in enumerate(group_a, 1):
        assert [row.label == 0 for row in agrawal(spark, 3000, function).collect()] == list(
            expected
        )
    assert (df.age.min(), df.age.max(), df.car.nunique()) == (20, 80, 20)
    assert ((df.commission == 0) == (salary >= 75)).all()
    noisy = agrawal(spark, 3000, labelNoise=0.2, numPartitions=1)
    assert (noisy.toPandas().label != df.label).mean() == pytest.approx(0.2, abs=0.03)
    assert_df_equality(noisy, agrawal(spark, 3000, labelNoise=0.2, numPartitions=7))
