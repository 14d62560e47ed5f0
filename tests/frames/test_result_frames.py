import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from jupyter_llm import PromptError
from jupyter_llm.frames.pipeline.tables import table_of
from support.paths import TESTS

TYPES = {
    "text": "string",
    "count": "int",
    "share": "float",
    "holds": "bool",
    "day": "date",
    "tags": ["string"],
    "place": {"floor": "int"},
    "vector": "vector",
}
CELLS = ["a", 2**60 + 1, 0.5, False, datetime.date(2024, 2, 29), ["x"], {"floor": 3}, np.ones(1, np.float32)]
VALUES = {name: [cell, None] for name, cell in zip(TYPES, CELLS, strict=True)}


def check_pandas_columns():
    result = table_of(pd.DataFrame({"n": [1, 2]})).extended(TYPES, VALUES, None)[list(TYPES)]
    assert result.dtypes.tolist() == [pd.Series(["a"]).dtype, "Int64", "float64", "boolean", *["object"] * 4]
    assert result.iloc[0].tolist() == CELLS
    assert result.iloc[1].isna().all()


def test_pandas_columns_are_typed_and_keep_their_nulls_without_pyarrow():
    code = "import sys; sys.modules['pyarrow'] = None; from frames.test_result_frames import *; check_pandas_columns()"
    subprocess.run([sys.executable, "-c", code], cwd=TESTS, check=True)


def test_polars_columns_are_typed_and_keep_their_nulls():
    result = table_of(pl.DataFrame({"n": [1, 2]})).extended(TYPES, VALUES, None).drop("n")
    assert result.dtypes == [
        *(pl.String, pl.Int64, pl.Float64, pl.Boolean, pl.Date),
        *(pl.List(pl.String), pl.Struct({"floor": pl.Int64}), pl.List(pl.Float32)),
    ]
    assert result.rows() == [(*CELLS[:-1], [1.0]), (None,) * len(TYPES)]


@pytest.mark.parametrize("index", [pd.Index([5, 5]), pd.MultiIndex.from_tuples([("a", 1), ("a", 0)], names=["x", "y"])])
@pytest.mark.parametrize(
    "columns", [[0, pd.Timestamp("2024-01-01")], ["same", "same"], pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")])]
)
@pytest.mark.parametrize("rows", [None, [1, 0], []])
def test_a_pandas_frame_keeps_its_index_names_and_attrs(index, columns, rows):
    frame = pd.DataFrame([[1, "a"], [2, "b"]], index=index, columns=columns)
    frame.attrs["unit"] = "kg"
    result = table_of(frame).extended({"new": "int"}, {"new": [0, 1]}, rows)
    kept = [0, 1] if rows is None else rows
    pd.testing.assert_frame_equal(result.iloc[:, :2], frame.iloc[kept])
    assert (result["new"].tolist(), result.attrs["unit"], frame.shape) == (kept, "kg", (2, 2))


def test_only_a_repeated_column_is_refused():
    table = table_of(pd.DataFrame([[1, 2, "text"]], columns=["same", "same", 0]))
    assert table.values(0) == ["text"]
    with pytest.raises(PromptError, match="Several columns are named same"):
        table.values("same")
