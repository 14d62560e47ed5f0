"""Importing this gives pandas, Polars and Spark DataFrames their `llm` methods. It has no public names."""

from jupyter_llm import accessors as _accessors

_accessors.install()
