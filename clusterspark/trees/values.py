"""From an attribute's keys back to the user's values."""

import json
import math
from datetime import UTC, date, datetime, timedelta
from typing import Any

from clusterspark.engine.attributes import Kind

_EPOCH = datetime(1970, 1, 1)
_ONE_MICROSECOND = timedelta(microseconds=1)
_FIRST, _LAST = ((end - _EPOCH) // _ONE_MICROSECOND for end in (datetime.min, datetime.max))


def _last_whole(key: float) -> int:
    """The greatest integer that is at most `key` once it is a double."""
    whole = math.floor(key) + int(math.ulp(key) // 2)
    return whole if float(whole) <= key else whole - 1


def value_of(kind: Kind, key: Any) -> Any:
    """A time that is beyond Python's years 1 to 9999 stays a number."""
    if kind in ("date", "timestamp", "timestamp_ntz"):
        whole = int(key) if isinstance(key, str) else _last_whole(key)
        micros = whole * (86_400_000_000 if kind == "date" else 1)
        if not _FIRST <= micros <= _LAST:
            return whole
        moment = _EPOCH + micros * _ONE_MICROSECOND
        if kind == "timestamp":
            return moment.replace(tzinfo=UTC)
        return moment.date() if kind == "date" else moment
    if kind == "json":
        return json.loads(key)["v"]
    return {"integer": int, "long": int, "float": float, "boolean": bool, "string": str}[kind](key)


def text_of(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.10g}"
    return str(value) if isinstance(value, date) else repr(value)
