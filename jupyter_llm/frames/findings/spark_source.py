"""Spark adds up the rows, and only the totals and the checked rows come to the driver."""

import collections
import functools
import operator
from collections.abc import Collection, Mapping
from typing import Any

from jupyter_llm.errors import SettingError
from jupyter_llm.frames.backends.spark import column_of
from jupyter_llm.frames.findings.sources import Key, Matches, Totals, keys_of, keys_with_text
from jupyter_llm.frames.pipeline.inputs import RowReader, is_plain
from jupyter_llm.frames.pipeline.rows import read_rows
from jupyter_llm.frames.pipeline.tables import Table, table_of

_MOST_CELLS = 200_000
_TEXT, _PLACE = "_llm_text", "_llm_place"


class SparkSource:
    def __init__(self, frame: Any) -> None:
        self.frame = frame

    def totals(self, label: Any, keys: list[Any], numbers: list[Any], reader: RowReader | None) -> Totals:
        from pyspark.sql import functions, types

        has_text = functions.lit(True)
        if reader:
            filled = [self._column(name).cast("string").rlike(r"(?U)\S").eqNullSafe(True) for name in reader.columns]
            has_text = functools.reduce(operator.or_, filled, self._column(label).isNotNull())
        numbers = [name for name in numbers if isinstance(self.frame.schema[name].dataType, types.NumericType)]
        sums = [functions.count("*").alias("rows")]
        for at, name in enumerate(numbers):
            value = functions.nanvl(self._column(name).cast("double"), functions.lit(0.0))
            value = functions.least(functions.greatest(value, functions.lit(0.0)), functions.lit(1.0))
            sums += [functions.sum(value).alias(f"sum{at}"), functions.sum(value * value).alias(f"square{at}")]
        aliased = [self._column(name).alias(f"key{at}") for at, name in enumerate(keys)]
        found = self.frame.groupBy(*aliased, has_text.alias("has_text")).agg(*sums).limit(_MOST_CELLS + 1).toPandas()
        if len(found) > _MOST_CELLS:
            raise SettingError(
                f"{', '.join(keys)} have over {_MOST_CELLS:,} different values together. "
                "Check that they are columns of labels and groups, and not of ids or texts."
            )
        return Totals(
            _table(found.iloc[:, : len(keys)].set_axis(keys, axis=1)),
            found["rows"].to_numpy(float),
            found["has_text"].to_numpy(bool),
            *({name: found[f"{kind}{at}"].to_numpy() for at, name in enumerate(numbers)} for kind in ("sum", "square")),
        )

    def rows_with_value(self, column: Any) -> Table:
        return self.rows_with_values([column], 1)

    def rows_with_values(self, columns: list[Any], fewest: int) -> Table:
        """The rows in which at least so many of the columns are filled."""
        filled = [(self._column(name).cast("string") != "").eqNullSafe(True).cast("int") for name in columns]
        return _table(self.frame.where(functools.reduce(operator.add, filled) >= fewest).toPandas())

    def matches(self, reader: RowReader, texts: Collection[str], by: list[Any]) -> Matches:
        from pyspark.sql import Window, functions

        found = self.frame.withColumn(_TEXT, self._text(reader)).where(functions.col(_TEXT).isin(list(texts)))
        keys = [column_of(found, name) for name in (_TEXT, *by)]
        counts = _table(found.groupBy(*keys).agg(functions.count("*").alias(_PLACE)).toPandas())

        def take(wanted: Mapping[Key, int], seed: int) -> tuple[Table, list[Key]]:
            shuffled = Window.partitionBy(*keys).orderBy(functions.rand(seed))
            placed = found.withColumn(_PLACE, functions.row_number().over(shuffled))
            # A text with a million copies gives only as many rows as the sample can need.
            most = collections.defaultdict[str, int](int)
            for (text, *_), count in wanted.items():
                most[text] = max(most[text], count)
            limits = self.frame.sparkSession.createDataFrame(list(most.items()), f"{_TEXT} string, _llm_most long")
            kept = placed.join(functions.broadcast(limits), _TEXT).where(f"{_PLACE} <= _llm_most")
            table = _table(kept.drop(_TEXT, "_llm_most").toPandas())
            placed_keys = enumerate(zip(keys_with_text(table, reader, by), table.values(_PLACE), strict=True))
            taken = {row: key for row, (key, place) in placed_keys if place <= wanted.get(key, 0)}
            return table.without([_PLACE]).taken(list(taken)), list(taken.values())

        return Matches(dict(zip(keys_of(counts, [_TEXT, *by]), counts.values(_PLACE), strict=True)), take)

    def repeats(self, columns: list[Any]) -> tuple[int, float]:
        from pyspark.sql import functions

        copies = self.frame.groupBy(*map(self._column, columns)).agg(functions.count("*").alias(_PLACE))
        different, squares = copies.agg(functions.count("*"), functions.sum(functions.pow(_PLACE, 2))).first()
        return different, squares

    def count(self) -> int:
        return int(self.frame.count())

    def _column(self, name: Any) -> Any:
        return column_of(self.frame, name)

    def _text(self, reader: RowReader) -> Any:
        from pyspark.sql import functions

        if is_plain(reader):
            return self._column(reader.columns[0])

        def text_of(*cells: Any) -> str | None:
            return read_rows(reader, [[cell] for cell in cells]).texts.get(0, [None])[0]

        # With Arrow, whole numbers beside a null could become floats, and so give another text.
        return functions.udf(text_of, "string", useArrow=False)(*map(self._column, reader.columns))


def _table(frame: Any) -> Table:
    table = table_of(frame)
    assert table is not None
    return table
