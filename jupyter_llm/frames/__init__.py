"""Importing this gives pandas, Polars and Spark DataFrames their `llm` methods. It has no public names."""

from jupyter_llm.frames import install as _install

_install.install()
