"""spark-submit jobs/tree.py takes the same flags as `clusterspark tree`."""

import sys

from clusterspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["tree", *sys.argv[1:]]))
