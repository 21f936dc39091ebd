"""The output folder, which changes from one whole run to the next or not at all.

A run writes to a staging folder of its own and seals it. From then on the swap can be finished by
anyone: a later run does so if this one is killed. The old entries are kept until it is done.
"""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from py4j.protocol import Py4JJavaError

from clusterspark.errors import InputError, listing
from clusterspark.pipeline.storage import Location

ASSIGNMENTS, MODEL, METRICS, SUCCESS = "assignments", "model", "metrics.json", "_SUCCESS"
SIGNATURE = "clustersparkVersion"
_ENTRIES = (ASSIGNMENTS, MODEL, METRICS, "report.html")
_WORK, _STARTED, _CLEARED, _OLD = "_clusterspark", "_STARTED", "_CLEARED", "_old"


class OutputFolder:
    def __init__(self, root: Location) -> None:
        self._root, self._work = root, root / _WORK

    def prepare(self, overwrite: bool, inputs: Sequence[Location]) -> None:
        """Finish any interrupted swap, and make sure that this run may write here."""
        root = self._root
        for source in inputs:
            if root.holds(source) or source.holds(root):
                raise InputError(f"The output {root} overlaps {source}, which this job reads.")
        if root.exists() and not root.is_folder():
            raise InputError(f"The output {root} is a file; give a folder.")
        for staging in self._work.children():
            if (staging / SUCCESS).exists():
                self._swap(staging)
        names = sorted(child.name for child in root.children())
        present = [name for name in names if name != _WORK and not name.startswith(".")]
        if present and not self._is_earlier_run():
            raise InputError(
                f"The output {root} holds files that are not a clusterspark run "
                f"({listing(present, 5)}). They were left as they are; choose another folder."
            )
        if present and not overwrite:
            raise InputError(f"The output {root} holds an earlier run; --overwrite replaces it.")

    @contextmanager
    def staging(self) -> Iterator[Location]:
        """A folder for the new entries, published if the block ends well."""
        existed, staging = self._root.exists(), self._work / uuid.uuid4().hex
        self._work.delete()  # what killed runs left
        try:
            (staging / _STARTED).write_text("")
        except Py4JJavaError as error:
            cause = error.java_exception.getMessage()
            raise InputError(f"Cannot write to the output {self._root}: {cause}.") from None
        try:
            yield staging
            if not (staging / _STARTED).exists():
                raise InputError(f"Another run took over the output {self._root}.")
        except BaseException:
            staging.delete()
            for folder in [self._work] if existed else [self._work, self._root]:
                if not folder.children():
                    folder.delete()
            raise
        (staging / _STARTED).move_to(staging / SUCCESS)
        self._swap(staging)

    def _swap(self, staging: Location) -> None:
        """Every step can be repeated. _SUCCESS leaves first and arrives last."""
        if not (staging / _CLEARED).exists():
            _move_present((SUCCESS, *_ENTRIES), self._root, staging / _OLD)
            (staging / _CLEARED).write_text("")
        _move_present((*_ENTRIES, SUCCESS), staging, self._root)
        self._work.delete()

    def _is_earlier_run(self) -> bool:
        metrics = self._root / METRICS
        try:
            content: Any = json.loads(metrics.read_text()) if metrics.exists() else None
        except (ValueError, Py4JJavaError):
            return False
        return isinstance(content, dict) and SIGNATURE in content


def _move_present(names: Sequence[str], source: Location, target: Location) -> None:
    for name in names:
        if (source / name).exists():
            (source / name).move_to(target / name)
