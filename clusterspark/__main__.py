import sys

from clusterspark.cli import main

sys.exit(main())
