from typing import Annotated

import pydantic
import pytest

from jupyter_llm.schemas.functions import Function


def documented(docstring):
    def book(city: str, nights: Annotated[int, pydantic.Field(description="From the annotation.")] = 1):
        pass

    book.__doc__ = docstring
    return Function(book)


@pytest.mark.parametrize(
    "sections",
    [
        "Args:\n    city (str): Where to\n        stay.\n\nReturns:\n    A code.",
        "Parameters\n----------\ncity : str\n    Where to\n    stay.\n\nReturns\n-------\nstr\n    A code.",
        "Parameters\n----------\ncity\n    Where to stay.",
        "Parameters:\n    city : Where to stay.",
        ":param str city: Where to\n    stay.\n:return: A code.",
    ],
)
def test_each_style_gives_the_summary_and_whole_descriptions(sections):
    function = documented(f"Book a room.\n\nIt is paid\nlater.\n\n{sections}")
    assert function.summary == "Book a room. It is paid later."
    assert [each["description"] for each in function.schema["properties"].values()] == [
        "Where to stay.",
        "From the annotation.",
    ]


@pytest.mark.parametrize(
    "docstring", ["", "Book.\n\nNote:\n    Never on Sundays.", "Book.\n\nArgs:\n    city: Where.\n    and so on"]
)
def test_a_docstring_with_no_readable_parameters_reaches_the_model_whole(docstring):
    assert documented(docstring).summary == " ".join(docstring.split())
