"""Checking extracted fields against the user's schema or class."""

import json
from collections.abc import Callable
from typing import Any

from jupyter_llm.extraction.quoting import Fields
from jupyter_llm.schemas.json_schema import MissingField


def validated(values: Fields, parse: Callable[[str], Any]) -> Any:
    """Any field may be absent. A class cannot be made without one that it requires, so the values then stay plain."""
    from pydantic import ValidationError

    try:
        return parse(json.dumps(values))
    except ValidationError as error:
        if any(each["type"] != "missing" for each in error.errors()):
            raise
    except MissingField:
        pass
    return values
