"""Which columns a job learns from."""

from typing import Any

from pyspark.sql import DataFrame, types

from clusterspark.engine.attributes import usable_fields
from clusterspark.engine.columns import column, find_fields, is_number, packed_form
from clusterspark.engine.progress import Progress, logger
from clusterspark.errors import InputError, listing
from clusterspark.pipeline.config import Config
from clusterspark.pipeline.reading import is_number_text

_ROWS_TO_INSPECT = 1000


def feature_params(df: DataFrame, config: Config) -> dict[str, Any]:
    """featuresCol or featuresCols, from --columns or --all-columns."""
    if config["columns"] and (config["all-columns"] or config["exclude"]):
        raise InputError("Give either --columns, or --all-columns with --exclude if you wish.")
    if config["columns"]:
        fields = find_fields(df.schema, config["columns"])
        _refuse_numbers_as_text(df, fields)
    elif config["all-columns"]:
        fields = _all_columns(df, config)
    else:
        usable = [f.name for f in df.schema if is_number(f.dataType) or packed_form(f.dataType)]
        raise InputError(
            "Say what to cluster on, with --columns or with --all-columns [--exclude ...]. "
            f"The candidates are: {listing(usable, 100) or 'none, as no column is numeric'}."
        )
    if len(fields) == 1 and packed_form(fields[0].dataType):
        return {"featuresCol": fields[0].name}
    return {"featuresCols": [field.name for field in fields]}


def supervised_feature_params(df: DataFrame, config: Config) -> dict[str, Any]:
    """featuresCol or featuresCols: --columns, or else all that can be used but the label."""
    if config["columns"] and config["exclude"]:
        raise InputError("Give either --columns or --exclude.")
    if "labelCol" not in config.params and "label" not in map(str.lower, df.columns):
        raise InputError(
            f"Say what to predict, with --label. The input has: {listing(df.columns, 100)}."
        )
    others = [config["label"], *filter(None, [config["weight-col"]]), *(config["exclude"] or [])]
    excluded = find_fields(df.schema, others)
    fields = find_fields(df.schema, config["columns"] or []) or [
        f for f in df.schema if f not in excluded
    ]
    if len(fields) == 1 and packed_form(fields[0].dataType):
        return {"featuresCol": fields[0].name}
    if not config["columns"]:
        fields = usable_fields(df.schema, excluded, Progress(config.job))
    categories = find_fields(df.schema, config["categorical-cols"] or [])
    _refuse_numbers_as_text(df, [f for f in fields if f not in categories], takes_categories=True)
    return {"featuresCols": [field.name for field in fields]}


def _all_columns(df: DataFrame, config: Config) -> list[types.StructField]:
    weight = [config["weight-col"]] if config["weight-col"] else []
    excluded = find_fields(df.schema, (config["exclude"] or []) + weight)
    remaining = [field for field in df.schema if field not in excluded]
    _refuse_numbers_as_text(df, remaining)
    numeric = [field for field in remaining if is_number(field.dataType)]
    chosen = numeric or [field for field in remaining if packed_form(field.dataType)][:1]
    if not chosen:
        raise InputError(f"--all-columns found no numeric column among: {listing(df.columns)}.")
    logger.info("Using the columns %s", listing([field.name for field in chosen]))
    if others := [field.name for field in remaining if field not in chosen]:
        logger.warning("Left out, as they are not numbers: %s", listing(others))
    return chosen


def _refuse_numbers_as_text(
    df: DataFrame, fields: list[types.StructField], takes_categories: bool = False
) -> None:
    names = [field.name for field in fields if field.dataType == types.StringType()]
    rows = df.select(*map(column, names)).head(_ROWS_TO_INSPECT) if names else []
    for name, cells in zip(names, zip(*rows, strict=True), strict=False):
        values = [cell for cell in cells if cell]
        if 2 * sum(is_number_text(value.replace(",", "")) for value in values) > len(values):
            odd = next((value for value in values if not is_number_text(value)), None)
            cause = f", because of values like {odd!r:.40}" if odd else ""
            other = "list it in --categorical-cols, " if takes_categories else ""
            raise InputError(
                f"Column {name!r} holds numbers but was read as text{cause}. Name the mark of a "
                f"missing value with --option nullValue=..., clean the column, "
                f"{other}or leave it out."
            )
