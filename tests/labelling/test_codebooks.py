"""Labels that come with descriptions, as people keep them."""

import io

import pandas as pd
import polars as pl
import pytest

from jupyter_llm import SettingError
from jupyter_llm.labelling.codebooks import read_codebook
from jupyter_llm.labelling.labels import read_labels

CODES = {"C1": "slow service", "C2": "cold food"}
SHEET = "\ufeff Label ,Description,Example\nC1 ,slow  service,We waited.\n,,\nC2,cold food,\nC1,,An hour!\n"


def described(given):
    labels = read_labels(given)
    return dict(zip(labels.values, labels.descriptions, strict=True))


@pytest.mark.parametrize(
    "codebook",
    [
        pd.Series(CODES),
        pd.Series(CODES, name="text").rename_axis("code"),
        pd.DataFrame(CODES.items(), columns=["label", "description"]),
        pd.DataFrame(CODES.items(), columns=["code", "definition"]).set_index("code"),
        pl.DataFrame({"code": [1, 2], "label": list(CODES), "description": list(CODES.values())}),
        pd.read_csv(io.StringIO(SHEET)),
    ],
)
def test_a_codebook_gives_labels_and_descriptions(codebook):
    assert described(codebook) == CODES


def test_numbers_are_codes_and_a_label_may_have_several_examples():
    assert described(pd.Series({1: "slow service", 2: "cold food"}, name="definition")) == {
        1: "slow service",
        2: "cold food",
    }
    assert [code.examples for code in read_codebook(pd.read_csv(io.StringIO(SHEET)))] == [
        ["We waited.", "An hour!"],
        [],
    ]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["a", "b"]),
        pd.Series(["a", "b", "a"], index=["x", "y", "z"]),
        pd.Series(["a", "b"], index=["x", "y"], name="topic"),
        pd.Series(["a", "a", "b"], name="topic").drop_duplicates(),
        pl.Series(["a", "b"]),
    ],
)
def test_a_column_of_labels_is_no_codebook(column):
    assert described(column) == {"a": "", "b": ""}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": ["x"], "label": ["a"]}, "label and description.* has text, label"),
        ({"label;description": ["a;b"]}, "has label;description.* sep=';'"),
        ({"Our study": ["Code", "a"], "Unnamed: 1": ["Definition", "x"]}, "headings seem to be in a later row"),
        ({"label": ["a", None], "description": ["x", "y"]}, "position 1 has no label"),
        ({"label": ["a", "a"], "description": ["x", "y"]}, "two descriptions of 'a'"),
    ],
)
def test_a_frame_that_is_no_codebook_is_refused(columns, message):
    with pytest.raises(SettingError, match=message):
        read_labels(pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("labels", "residual"),
    [
        (["food", "No_complaint"], [1]),
        (["spam", "not spam"], [1]),
        (["no wifi", "no towels"], []),
        (["notes", "no"], []),
    ],
)
def test_a_label_for_the_rest_is_known_by_its_name(labels, residual):
    assert read_labels(labels).is_residual.nonzero()[0].tolist() == residual
