"""Marks that tests in several folders use."""

import pytest

# For a test of code that is written once above the engines, where a second engine would prove nothing more.
on_one_engine = pytest.mark.parametrize("engine", ["onnx"], indirect=True)
