"""spark-submit jobs/predict.py takes the same flags as `clusterspark predict`."""

import sys

from clusterspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
