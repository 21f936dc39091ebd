"""Generated data for demos and benchmarks."""

from pyspark.sql import DataFrame, SparkSession

from clusterspark.errors import InputError


def _by_age(young: str, middle: str, old: str) -> str:
    return f"CASE WHEN age < 40 THEN {young} WHEN age < 60 THEN {middle} ELSE {old} END"


def _thousands(value: str, low: int, high: int) -> str:
    return f"{value} BETWEEN {low * 1000} AND {high * 1000}"


def _either(condition: str, value: str, then: tuple[int, int], otherwise: tuple[int, int]) -> str:
    return f"if({condition}, {_thousands(value, *then)}, {_thousands(value, *otherwise)})"


_BANDS = ((50, 100), (75, 125), (25, 75))
_SALARY = [_thousands("salary", *band) for band in _BANDS]
_EDUCATION = ["elevel <= 1", "elevel BETWEEN 1 AND 3", "elevel >= 2"]
_INCOME = "2 * (salary + commission) / 3"
_IS_GROUP_A = {
    1: "age < 40 OR age >= 60",
    2: _by_age(*_SALARY),
    3: _by_age(*_EDUCATION),
    4: _by_age(
        _either(_EDUCATION[0], "salary", (25, 75), (50, 100)),
        _either(_EDUCATION[1], "salary", (50, 100), (75, 125)),
        _either(_EDUCATION[2], "salary", (50, 100), (25, 75)),
    ),
    5: _by_age(
        _either(_SALARY[0], "loan", (100, 300), (200, 400)),
        _either(_SALARY[1], "loan", (200, 400), (300, 500)),
        _either(_SALARY[2], "loan", (300, 500), (100, 300)),
    ),
    6: _by_age(*(_thousands("salary + commission", *band) for band in _BANDS)),
    7: f"{_INCOME} - loan / 5 > 20000",
    8: f"{_INCOME} - 5000 * elevel > 20000",
    9: f"{_INCOME} - 5000 * elevel - loan / 5 > 10000",
    10: f"{_INCOME} - 5000 * elevel + hvalue * greatest(hyears - 20, 0) / 50 > 10000",
}


def agrawal(
    spark: SparkSession,
    numRows: int,
    function: int = 5,
    labelNoise: float = 0.0,
    seed: int = 0,
    numPartitions: int | None = None,
) -> DataFrame:
    """The people of Agrawal, Imielinski and Swami (1993), labelled by one of ten functions.

    `label` is 0 for their group A and 1 for group B, and the share `labelNoise` of it is flipped.
    The rows depend on the seed, and not on the number of partitions.
    """
    if function not in _IS_GROUP_A:
        raise InputError(f"function must be a whole number from 1 to 10; got {function!r}.")
    if not 0 <= labelNoise <= 1:
        raise InputError(f"labelNoise must be a number from 0 to 1; got {labelNoise!r}.")
    if numRows < 0:
        raise InputError(f"numRows must be 0 or more; got {numRows!r}.")

    def uniform(stream: str, low: float = 0, high: float = 1) -> str:
        bits = f"shiftrightunsigned(xxhash64({int(seed)}L, '{stream}', id), 11)"
        return f"({low} + {bits} / {2**53}D * {high - low}D)"

    def whole(name: str, low: int, high: int) -> str:
        return f"int({uniform(name, low, high + 1)}) AS {name}"

    people = spark.range(0, numRows, 1, numPartitions).selectExpr(
        "id", f"{uniform('salary', 20_000, 150_000)} AS salary", whole("zipcode", 0, 8)
    )
    people = people.selectExpr(
        "salary",
        f"if(salary >= 75000, 0D, {uniform('commission', 10_000, 75_000)}) AS commission",
        whole("age", 20, 80),
        whole("elevel", 0, 4),
        whole("car", 1, 20),
        "zipcode",
        f"(9 - zipcode) * {uniform('hvalue', 50_000, 150_000)} AS hvalue",
        whole("hyears", 1, 30),
        f"{uniform('loan', 0, 500_000)} AS loan",
        f"{uniform('flip')} < {float(labelNoise)}D AS flipped",
    )
    label = f"int(({_IS_GROUP_A[function]}) = flipped) AS label"
    return people.selectExpr(*people.columns[:-1], label)
