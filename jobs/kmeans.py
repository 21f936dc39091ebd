"""spark-submit jobs/kmeans.py takes the same flags as `clusterspark kmeans`."""

import sys

from clusterspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["kmeans", *sys.argv[1:]]))
