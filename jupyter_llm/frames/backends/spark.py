"""An operation on a Spark DataFrame: lazy, one Arrow batch at a time, with nothing collected to the driver."""

import secrets
from collections.abc import Iterator
from typing import Any

from jupyter_llm.api.batch import forget_prefixes
from jupyter_llm.api.model import Model
from jupyter_llm.common.extras import command_that_adds
from jupyter_llm.common.reporting import BufferedReporter, reporting_to
from jupyter_llm.errors import LLMError
from jupyter_llm.frames import provenance
from jupyter_llm.frames.backends.shipping import Shipment, ship
from jupyter_llm.frames.column_types import ColumnType
from jupyter_llm.frames.existing import changed_type
from jupyter_llm.frames.failures import report_failures
from jupyter_llm.frames.operation import KeepTop, Operation
from jupyter_llm.frames.provenance import Record
from jupyter_llm.frames.tables import Table, table_of
from jupyter_llm.settings.resolve import is_seeded


def prepare(frame: Any, method: str, operation: Operation, model: Model | None) -> Record:
    """Settle what all executors must agree on, and fail here on a mistake that would fail in each of them."""
    try:
        import pyarrow  # noqa: F401
    except ImportError as error:
        raise LLMError(f"df.llm on Spark needs PyArrow. Run: {command_that_adds('spark')}") from error
    if operation.uses_settings(model) or operation.stores_vectors:  # Nothing is left on an executor unasked.
        operation.settings = {"cache": False, **operation.settings}
    # A retried task must give the same rows, wherever it runs.
    if operation.uses_settings(model) and operation.settings.get("temperature") and not is_seeded(operation.settings):
        operation.settings["seed"] = secrets.randbits(32)
    if model is not None:
        operation.prepare(model, lambda other: _Shared(other, ship(other, frame.sparkSession)))
        with reporting_to(BufferedReporter()):
            operation.process_rows(model, [])
    return provenance.describe(method, operation, model)


class _Shared:
    """A model on the driver, and once it is pickled, the same one in a worker."""

    def __init__(self, model: Model | None, shipment: Shipment) -> None:
        self._model, self._shipment = model, shipment

    def __call__(self) -> Model:
        return self._model or self._shipment.model()

    def __reduce__(self) -> Any:
        return _Shared, (None, self._shipment)


def apply(frame: Any, operation: Operation, model: Model | None, record: Record, is_retry: bool) -> Any:
    from pyspark.sql.types import StructField, StructType

    if is_retry:
        record = record | {"earlier": provenance_of(frame).get(operation.error_column)}
    metadata = provenance.as_metadata(record)
    added = [StructField(name, _spark_type(kind), metadata=metadata) for name, kind in operation.outputs]
    new = {field.name.lower(): field for field in added}
    in_place = [new.pop(field.name.lower(), field) for field in frame.schema.fields]
    schema = StructType([*in_place, *new.values()])
    if is_retry:
        _check_types(frame, added)
    shipment = None if model is None else ship(model, frame.sparkSession)

    def on_partition(batches: Iterator[Any]) -> Iterator[Any]:
        return (_extended(batch, operation, shipment, schema, is_retry) for batch in batches)

    return _kept_rows(frame.mapInArrow(on_partition, schema), operation)


def provenance_of(frame: Any) -> dict[str, Record]:
    records = {field.name: provenance.from_metadata(field.metadata) for field in frame.schema.fields}
    return {name: record for name, record in records.items() if record is not None}


def first_inputs(frame: Any, columns: list[str]) -> list[list[Any]]:
    """Enough of the first rows to find one that can be read."""
    rows = frame.select(*(_column(frame, name) for name in columns)).limit(100).collect()
    return [[row[position] for row in rows] for position in range(len(columns))]


def sample_inputs(frame: Any, columns: list[str], count: int, seed: int) -> tuple[list[list[Any]], list[int]]:
    """Up to `count` different rows, whatever the partitioning, and how many of the table's rows each stands for.

    It is priority sampling (Duffield, Lund and Thorup 2007), which never misses a very common row.
    """
    from pyspark.sql import functions

    names = list(dict.fromkeys(columns))
    distinct = frame.groupBy(*(_column(frame, name).alias(f"_{at}") for at, name in enumerate(names))).count()
    uniform = functions.xxhash64(functions.lit(seed), *distinct.columns[:-1]) / 2.0**64 + 0.5
    rows = distinct.withColumn("rank", uniform / distinct["count"]).orderBy("rank").limit(count + 1).collect()
    least = round(1 / rows.pop()["rank"]) if len(rows) > count else 1
    return [[row[names.index(name)] for row in rows] for name in columns], [max(row["count"], least) for row in rows]


def rows_with_value(frame: Any, name: str) -> tuple[Table, int]:
    """Those in which a column is not null, on the driver; and how many others there are."""
    table = table_of(frame.where(_column(frame, name).isNotNull()).toPandas())
    assert table is not None
    return table, frame.where(_column(frame, name).isNull()).count()


def _check_types(frame: Any, fields: list[Any]) -> None:
    for field in fields:
        if frame.schema[field.name].dataType.simpleString() != field.dataType.simpleString():
            raise changed_type(field.name)


def _column(frame: Any, name: str) -> Any:
    return frame[f"`{name.replace('`', '``')}`"]


def _kept_rows(frame: Any, operation: Operation) -> Any:
    if operation.keeps is None:
        return frame
    column = _column(frame, operation.keeps.column)
    if isinstance(operation.keeps, KeepTop):
        return frame.where(column.isNotNull()).orderBy(column.desc()).limit(operation.keeps.k)
    return frame.where(~column.eqNullSafe(False))


def _extended(batch: Any, operation: Operation, shipment: Shipment | None, schema: Any, is_retry: bool) -> Any:
    import pyarrow
    from pyspark.sql.pandas.types import to_arrow_type

    def values(name: str) -> list[Any]:
        return list(batch.column(schema.names.index(name)).to_pylist())

    earlier = {name: values(name) for name, _ in operation.outputs} if is_retry else None
    with reporting_to(BufferedReporter()):
        if model := shipment.model() if shipment else None:
            # What an earlier task left in the cache would change this one's batches, and so how they round.
            forget_prefixes(model)
        results = operation.run(model, list(map(values, operation.reader.columns)), earlier)
        report_failures(results[operation.error_column], operation.error_column, operation.options.errors)
    arrays = [
        pyarrow.array(results[field.name], to_arrow_type(field.dataType)) if field.name in results else batch.column(at)
        for at, field in enumerate(schema.fields)
    ]
    return pyarrow.RecordBatch.from_arrays(arrays, schema.names)


def _spark_type(kind: ColumnType) -> Any:
    from pyspark.sql import types

    if isinstance(kind, list):
        return types.ArrayType(_spark_type(kind[0]))
    if isinstance(kind, dict):
        return types.StructType([types.StructField(name, _spark_type(each)) for name, each in kind.items()])
    others = {"int": types.LongType, "float": types.DoubleType, "bool": types.BooleanType, "date": types.DateType}
    return types.ArrayType(types.FloatType()) if kind == "vector" else others.get(kind, types.StringType)()
