import pandas as pd
import pytest

from clusterspark.cli import main
from tests.support import blobs


@pytest.fixture
def frame():
    rows, truth = blobs(300, 3)
    return pd.DataFrame({"name": [f"n{blob}" for blob in truth], "a": rows[:, 0], "b": rows[:, 1]})


@pytest.fixture
def cli(spark, frame, tmp_path, capsys):
    """Runs a command line in which @ stands for a folder that holds in.parquet.

    Gives what it printed, after checking the exit status.
    """
    frame.to_parquet(tmp_path / "in.parquet")

    def run(line, status=0):
        found = main([word.replace("@", f"{tmp_path}/") for word in line.split()])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run
