"""spark-submit jobs/agglomerative.py takes the same flags as `clusterspark agglomerative`."""

import sys

from clusterspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["agglomerative", *sys.argv[1:]]))
