"""Test accuracy of the default tree on public data, with each set's own split."""

import argparse
from pathlib import Path

from tabulate import tabulate

from benchmarks.measuring import session, timed
from clusterspark import ClassificationEvaluator, DecisionTree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    folder, spark, lines = parser.parse_args().data, session(), []
    for name in ("adult", "satimage", "letter"):
        df = spark.read.parquet(str(folder / f"{name}.parquet"))
        train, test = (df.where(df.split == part).drop("split") for part in ("train", "test"))
        line = {"set": name}
        for impurity in ("gini", "entropy", "gainRatio"):
            seconds, model = timed(DecisionTree(impurity=impurity).fit, train)
            accuracy = ClassificationEvaluator().evaluate(model.transform(test))
            line[impurity] = f"{accuracy:.2%}, {model.numNodes:,} nodes, {seconds:.1f} s"
        lines.append(line)
    print(tabulate(lines, "keys", "github"))


if __name__ == "__main__":
    main()
