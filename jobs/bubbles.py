"""spark-submit jobs/bubbles.py takes the same flags as `clusterspark bubbles`."""

import sys

from clusterspark.cli import main

if __name__ == "__main__":
    sys.exit(main(["bubbles", *sys.argv[1:]]))
