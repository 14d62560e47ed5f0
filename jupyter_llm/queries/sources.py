"""What differs between pandas, Polars and Spark: reading a frame's types, and handing back a result."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from jupyter_llm.common.objects import is_a
from jupyter_llm.errors import PromptError
from jupyter_llm.queries.plan import Column, Declined, Kind

ROW = "row"
_AS_FLOAT, _AS_DATE, _NO_ZONE = '{}.astype("float64")', '{}.astype("datetime64[ns]")', "{}.dt.tz_localize(None)"
_MOST_COLLECTED = 100_000
_JAVA_PATTERNS = {"Y": "yyyy", "m": "M", "d": "d", "b": "MMM", "B": "MMMM", "H": "H", "M": "mm", "S": "ss"}


class Source(ABC):
    """`typed` is a Narwhals frame with each usable column under its `key`, nulls for NaN, and the `ROW` numbers."""

    typed: Any
    columns: list[Column]

    def collect(self, frame: Any) -> list[tuple[Any, ...]]:
        return list(frame.rows())

    @abstractmethod
    def with_dates(self, key: str, pattern: str) -> Any:
        """`typed`, with a text column read by a `strptime` pattern. What does not fit is null."""

    @abstractmethod
    def rows(self, chosen: Any, columns: Sequence[Column]) -> Any:
        """The user's own cells, for some rows of `typed`."""

    def frame_of(self, rows: list[tuple[Any, ...]], names: list[str]) -> Any:
        return pd.DataFrame(rows, columns=names)


class _Pandas(Source):
    def __init__(self, frame: Any) -> None:
        if frame.columns.nlevels > 1:
            raise PromptError("The frame's columns have several levels. Flatten them first.")
        index = frame.index
        is_hidden = (index.names == [None] and index.dtype.kind in "iu") or set(index.names) & set(frame.columns)
        self._frame = frame if is_hidden else frame.reset_index()
        names, levels = self._frame.columns.tolist(), 0 if is_hidden else index.nlevels
        is_repeated = self._frame.columns.duplicated(keep=False)
        self.columns, typed = [], {ROW: np.arange(len(frame))}
        for position, (_, cells) in enumerate(self._frame.reset_index(drop=True).items()):
            kind, conversion, cells = _read_series(cells)
            kind = "other" if is_repeated[position] else kind
            self.columns.append(column := Column(names[position], position, kind, conversion, position < levels))
            if kind != "other":
                typed[column.key] = cells
        self.typed = nw.from_native(pd.DataFrame(typed, copy=False))

    def with_dates(self, key: str, pattern: str) -> Any:
        codes, texts = self.typed.to_native()[key].factorize()
        dates = pd.to_datetime(texts.astype(object), format=pattern, errors="coerce").array.take(codes, allow_fill=True)
        return self.typed.with_columns(nw.from_native(pd.Series(dates, name=key), series_only=True))

    def rows(self, chosen: Any, columns: Sequence[Column]) -> Any:
        return self._frame.iloc[chosen[ROW].to_numpy(), [column.position for column in columns]]


def _read_series(cells: Any) -> tuple[Kind, str, Any]:
    is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)
    held = pd.api.types.infer_dtype(cells.cat.categories if is_categorical else cells, skipna=True)
    if held == "string":
        return "text", "{}", cells
    if held == "boolean":
        return (
            ("boolean", "{}", cells)
            if cells.dtype.kind == "b"
            else ("boolean", '{}.astype("boolean")', cells.astype("boolean"))
        )
    if held in ("integer", "floating", "mixed-integer-float", "decimal"):
        return ("number", "{}", cells) if cells.dtype.kind in "iuf" else ("number", _AS_FLOAT, cells.astype("float64"))
    if isinstance(cells.dtype, pd.PeriodDtype):
        return "date", "{}.dt.to_timestamp()", cells.dt.to_timestamp()
    if cells.dtype.kind == "M" and held != "date":
        return ("date", _NO_ZONE, cells.dt.tz_localize(None)) if cells.dt.tz else ("date", "{}", cells)
    if held in ("date", "datetime", "datetime64"):
        try:
            return "date", _AS_DATE, cells.astype("datetime64[ns]")
        except ValueError:  # They have several time zones, or years that pandas cannot hold.
            return "other", "{}", cells
    if is_categorical or (held.startswith("mixed") and all(map(pd.api.types.is_scalar, cells.dropna().head(100)))):
        return "text", '{}.astype("string")', cells.astype("string")
    return "other", "{}", cells


class _Polars(Source):
    def __init__(self, frame: Any) -> None:
        import polars as pl

        self._frame, self.columns, typed = frame, [], {ROW: pl.int_range(len(frame), eager=True)}
        for position, cells in enumerate(frame.get_columns()):
            kind: Kind = "other"
            dtype, conversion = cells.dtype, "{}"
            if dtype.is_integer():
                kind, cells = "number", cells if dtype == pl.UInt64 else cells.cast(pl.Int64)
            elif dtype.is_numeric():
                kind, conversion = "number", "{}" if dtype.is_float() else _AS_FLOAT
                cells = (cells if dtype.is_float() else cells.cast(pl.Float64)).fill_nan(None)
            elif dtype in (pl.Date, pl.Datetime):
                kind, conversion = "date", _NO_ZONE if getattr(dtype, "time_zone", None) else "{}"
                cells = cells.cast(pl.Datetime) if dtype == pl.Date else cells.dt.replace_time_zone(None)
            elif dtype in (pl.String, pl.Categorical, pl.Enum):
                kind, cells = "text", cells.cast(pl.String)
            elif dtype == pl.Boolean:
                kind = "boolean"
            self.columns.append(column := Column(cells.name, position, kind, conversion))
            if kind != "other":
                typed[column.key] = cells
        self.typed = nw.from_native(pl.DataFrame(typed))

    def with_dates(self, key: str, pattern: str) -> Any:
        frame = self.typed.to_native()
        return nw.from_native(frame.with_columns(frame[key].str.to_datetime(pattern, strict=False)))

    def rows(self, chosen: Any, columns: Sequence[Column]) -> Any:
        positions = chosen[ROW].to_native()
        return type(self._frame)([self._frame.to_series(column.position).gather(positions) for column in columns])

    def frame_of(self, rows: list[tuple[Any, ...]], names: list[str]) -> Any:
        return type(self._frame)(rows, schema=names, orient="row", infer_schema_length=None)


class _Spark(Source):
    """Spark does the work, and its results come back as pandas frames."""

    def __init__(self, frame: Any) -> None:
        from pyspark.sql import functions, types

        self.columns, typed = [], [functions.monotonically_increasing_id().alias(ROW)]
        for position, each in enumerate(frame.schema):
            kind: Kind = "other"
            cells, dtype, conversion = functions.col(f"own{position}"), each.dataType, "{}"
            if isinstance(dtype, types.IntegralType):
                kind = "number"
            elif isinstance(dtype, types.NumericType):
                kind, conversion = "number", _AS_FLOAT if isinstance(dtype, types.DecimalType) else "{}"
                cells = functions.when(~functions.isnan(cells), cells.cast("double"))
            elif isinstance(dtype, types.DateType | types.TimestampType | types.TimestampNTZType):
                kind, conversion, cells = "date", _AS_DATE, cells.cast("timestamp_ntz")
            elif isinstance(dtype, types.StringType | types.BooleanType):
                kind = "text" if isinstance(dtype, types.StringType) else "boolean"
            kind = kind if frame.columns.count(each.name) == 1 else "other"
            self.columns.append(column := Column(each.name, position, kind, conversion))
            if kind != "other":
                typed.append(cells.alias(column.key))
        own = frame.toDF(*(f"own{column.position}" for column in self.columns))
        self.typed = nw.from_native(own.select("*", *typed))

    def collect(self, frame: Any) -> list[tuple[Any, ...]]:
        rows = frame.to_native().take(_MOST_COLLECTED + 1)
        if len(rows) > _MOST_COLLECTED:
            raise Declined(
                f"The result has over {_MOST_COLLECTED:,} rows, too many for the driver. Ask for the top few."
            )
        return list(map(tuple, rows))

    def with_dates(self, key: str, pattern: str) -> Any:
        from pyspark.sql import functions

        java = re.sub("%(.)|[TZ]", lambda found: _JAVA_PATTERNS.get(found[1], f"'{found[0]}'"), pattern)
        # Spark raises an error for a text that only its older parser would read, such as one with more after the date.
        shape = re.sub("%(.)", lambda found: "[A-Za-z]+" if found[1] in "bB" else "[0-9]+", re.escape(pattern))
        texts = functions.when(functions.col(key).rlike(f"^{shape}$"), functions.col(key))
        dates = functions.try_to_timestamp(texts, functions.lit(java)).cast("timestamp_ntz")
        return nw.from_native(self.typed.to_native().withColumn(key, dates))

    def rows(self, chosen: Any, columns: Sequence[Column]) -> Any:
        cells = self.collect(chosen.select(f"own{column.position}" for column in columns))
        return self.frame_of(cells, [column.name for column in columns])


def source_of(frame: Any) -> Source:
    if is_a(frame, "pandas", "DataFrame"):
        return _Pandas(frame)
    if is_a(frame, "polars", "DataFrame"):
        return _Polars(frame)
    if hasattr(type(frame), "sparkSession") or type(frame).__module__.startswith("pyspark.sql.connect.dataframe"):
        return _Spark(frame)
    advice = {"LazyFrame": " Call collect() on it.", "Series": " Call to_frame() on it."}.get(type(frame).__name__, "")
    raise PromptError(f"A question needs a pandas, Polars or Spark DataFrame, not a {type(frame).__name__}.{advice}")
