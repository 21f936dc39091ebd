import os
import shutil
import subprocess
import sys
from pathlib import Path

import clusterspark

PROGRAM = """
import numpy as np, clusterspark.core.nearest as nearest
print(nearest.__file__, nearest.assign(np.eye(2), np.eye(2)[::-1]).labels)
"""


def test_kernels_run_from_a_zip_with_nowhere_to_cache(tmp_path):
    root = Path(clusterspark.__file__).parent.parent
    archive = shutil.make_archive(str(tmp_path / "package"), "zip", root, "clusterspark")
    nowhere = {"HOME": "/dev/null", "XDG_CACHE_HOME": "/dev/null/cache", "PYTHONPATH": archive}
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        env=os.environ | nowhere,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.stdout.strip() == f"{archive}/clusterspark/core/nearest.py [1 0]", run.stderr
