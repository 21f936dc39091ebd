"""The jobs: read, fit or load a model, label, and publish the output folder."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame, SparkSession

import clusterspark
from clusterspark.engine.columns import column, find_fields
from clusterspark.engine.progress import logger
from clusterspark.ml.base import BaseModel
from clusterspark.ml.clustering import ClusterModel
from clusterspark.ml.persistence import literal_path
from clusterspark.pipeline import holdout, output
from clusterspark.pipeline.catalog import JOBS
from clusterspark.pipeline.config import Config
from clusterspark.pipeline.reading import find_input, read_input
from clusterspark.pipeline.selection import feature_params, supervised_feature_params
from clusterspark.pipeline.storage import Location


class Run:
    """One run of a job."""

    def __init__(self, spark: SparkSession, config: Config) -> None:
        self._spark, self._config = spark, config
        self._seconds: dict[str, float] = {}

    def execute(self) -> dict[str, Any]:
        """Returns what it wrote to metrics.json."""
        spark, config = self._spark, self._config
        with self._stage("read"):
            sources = find_input(spark, config["input"])
            folder = output.OutputFolder(Location.of(spark, config["output"]))
            models = [Location.of(spark, config["model"])] if config["model"] else []
            folder.prepare(config["overwrite"], sources + models)
            df = read_input(spark, sources, config["format"], config["option"])
            kept = find_fields(df.schema, config["keep"] or [])
        with folder.staging() as staging:
            copied = [field.name for field in kept] or df.columns
            metrics = (self._fit if JOBS[config.job].estimator else self._predict)(
                df, copied, staging
            )
            metrics = {
                output.SIGNATURE: clusterspark.__version__,
                "sparkVersion": spark.version,
                "job": config.job,
                **metrics,
                "seconds": self._seconds,
            }
            (staging / output.METRICS).write_text(json.dumps(metrics, indent=2, default=str) + "\n")
        return metrics

    def _fit(self, df: DataFrame, copied: list[str], staging: Location) -> dict[str, Any]:
        config, job = self._config, JOBS[self._config.job]
        features = (supervised_feature_params if job.supervised else feature_params)(df, config)
        estimator = getattr(clusterspark, str(job.estimator))(**config.params, **features)
        estimator._require_room_for_results(df.schema)  # before the fit, not after it
        training = df
        if config["holdout"]:
            df, copied = (
                holdout.mark(df, config["holdout"], estimator.getSeed()),
                [*copied, holdout.MARK],
            )
            training = df.where(~column(holdout.MARK))
        with self._stage("fit"):
            model: BaseModel = estimator.fit(training)
        with self._stage("save"):
            model.write().session(self._spark).save(str(staging / output.MODEL))
        self._write_assignments(model, df, copied, staging)
        summary = model._latest
        metrics = {
            "settings": self._settings(model),
            "rows": _row_counts(summary.numRows, summary.numInvalid, summary.invalidCounts),
            **model._metrics(),
            "warnings": summary.warnings,
        }
        if config["holdout"]:
            with self._stage("score"):
                holdout.add_scores(metrics, model, df)
        return metrics

    def _predict(self, df: DataFrame, copied: list[str], staging: Location) -> dict[str, Any]:
        with self._stage("load"):
            model = BaseModel.read().session(self._spark).load(self._config["model"])
            model.setParams(**self._config.params)
        self._write_assignments(model, df, copied, staging)
        with self._stage("count"):
            written = self._spark.read.parquet(literal_path(str(staging / output.ASSIGNMENTS)))
            counts = written.groupBy(column(model.getPredictionCol())).count().collect()
            sizes = [(label, size) for label, size in counts if label is not None]
            invalid = sum(size for label, size in counts if label is None)
            by_column, warnings = {}, []
            if invalid and isinstance(
                model, ClusterModel
            ):  # only then is a pass needed to name the columns
                tally = model._audit(df)
                by_column = dict(tally.invalid_by_column.most_common())
                warnings.append(f"{tally.describe_invalid()}; their prediction is null.")
                logger.warning("%s", warnings[0])
        if isinstance(model, ClusterModel):
            groups = {"clusters": [{"id": label, "size": size} for label, size in sorted(sizes)]}
        else:
            sizes.sort(key=lambda pair: (-pair[1], str(pair[0])))
            groups = {"classes": [{"label": label, "size": size} for label, size in sizes]}
        return {
            "settings": self._settings(model),
            "rows": _row_counts(sum(size for _, size in counts), invalid, by_column),
            **groups,
            "warnings": warnings,
        }

    def _write_assignments(
        self, model: BaseModel, df: DataFrame, copied: list[str], staging: Location
    ) -> None:
        with self._stage("label"):
            logger.info("Labelling all rows")
            names = dict.fromkeys([*copied, *model._added_columns().values()])
            labelled = model.transform(df).select(*map(column, names))
            labelled.write.parquet(str(staging / output.ASSIGNMENTS))

    def _settings(self, model: BaseModel) -> dict[str, Any]:
        """Reader options and Spark settings are left out: they can hold credentials."""
        paths = {flag: self._config[flag] for flag in ("input", "output", "model", "holdout")}
        params = {param.name: value for param, value in model.extractParamMap().items()}
        if model.isSet("featuresCols"):
            del params["featuresCol"]
        return {
            name: without_credentials(value) if isinstance(value, str) else value
            for name, value in (paths | params).items()
            if value is not None
        }

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._seconds[name] = round(time.monotonic() - start, 3)


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^\s/:@]+:[^\s@]+@", "***@", text)


def _row_counts(read: int, invalid: int, by_column: dict[str, int]) -> dict[str, Any]:
    return {"read": read, "used": read - invalid, "invalid": invalid, "invalidByColumn": by_column}
