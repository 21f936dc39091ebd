"""spark-submit jobs/optics.py takes the same flags as `clusterspark optics`."""

import sys

from clusterspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["optics", *sys.argv[1:]]))
