"""spark-submit jobs/birch.py takes the same flags as `clusterspark birch`."""

import sys

from clusterspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["birch", *sys.argv[1:]]))
