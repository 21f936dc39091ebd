"""What a job prints when it is done."""

from typing import Any

import pandas as pd

_MOST_CLUSTERS, _MOST_COLUMNS = 30, 8


def describe_run(metrics: dict[str, Any]) -> str:
    rows, settings = metrics["rows"], metrics["settings"]
    lines = [f"{rows['read']:,} rows read, {rows['used']:,} used, {rows['invalid']:,} invalid"]
    if quality := metrics.get("quality"):
        lines.append(", ".join(f"{name} {value:,.8g}" for name, value in quality.items()))
    if clusters := metrics["clusters"]:
        lines += ["", _table(clusters, settings.get("featuresCols"))]
    return "\n".join([*lines, "", f"Results are in {settings['output']}"])


def _table(clusters: list[dict[str, Any]], columns: list[str] | None) -> str:
    shown = clusters[:_MOST_CLUSTERS]
    table = pd.DataFrame({"cluster": c["id"], "size": f"{c['size']:,}"} for c in shown)
    if "center" in shown[0]:
        centres = pd.DataFrame([cluster["center"] for cluster in shown], columns=columns)
        table = pd.concat([table, centres], axis=1)
    text = table.to_string(index=False, max_cols=_MOST_COLUMNS + 2, float_format="{:.6g}".format)
    more = len(clusters) - len(shown)
    return f"{text}\n... and {more:,} more in metrics.json" if more else str(text)
