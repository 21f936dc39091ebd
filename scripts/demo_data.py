"""Write 200,000 made-up customers, in five groups, to the Parquet file that is named."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

GROUPS = np.array([[24, 12, 40], [35, 4, 300], [45, 20, 150], [62, 6, 60], [58, 15, 420]])
SHARES = [0.35, 0.25, 0.2, 0.15, 0.05]
SPREAD = [3, 1, 10]

rng = np.random.default_rng(0)
rows = rng.normal(GROUPS[rng.choice(len(GROUPS), 200_000, p=SHARES)], SPREAD)
path = Path(sys.argv[1])
path.parent.mkdir(parents=True, exist_ok=True)
pd.DataFrame(rows, columns=["age", "visits", "spend"]).reset_index(names="id").to_parquet(path)
