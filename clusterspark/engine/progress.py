"""What a fit tells its user while it runs."""

import logging
import sys
import time

logger = logging.getLogger("clusterspark")
_LONG_FIT_SECONDS = 10


class Progress:
    """Logs steps at INFO. With no logging set up, a fit prints them once it has proved long."""

    def __init__(self, name: str) -> None:
        self._name, self._start = name, time.monotonic()
        self.warnings: list[str] = []

    def step(self, message: str) -> None:
        elapsed = time.monotonic() - self._start
        line = f"{self._name}, {elapsed:.1f} s: {message}"
        if logger.hasHandlers():
            logger.info("%s", line)
        elif elapsed >= _LONG_FIT_SECONDS:
            print(line, file=sys.stderr, flush=True)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            logger.warning("%s: %s", self._name, message)
