"""The errors that a user can put right. The command line prints them without a stack trace."""

import difflib
from collections.abc import Iterable, Sequence


class ClustersparkError(Exception):
    """A mistake in the call, the input or the deployment."""


class InputError(ClustersparkError, ValueError):
    """The data, a setting or a path cannot be used as given."""


class DeploymentError(ClustersparkError, RuntimeError):
    """The driver or the executors lack something that clusterspark needs."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def listing(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
