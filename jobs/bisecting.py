"""spark-submit jobs/bisecting.py takes the same flags as `clusterspark bisecting`."""

import sys

from clusterspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["bisecting", *sys.argv[1:]]))
