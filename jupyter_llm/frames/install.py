"""Adding `df.llm` to each DataFrame library as it is imported, so that nobody waits for one that they do not use."""

from functools import cache
from types import ModuleType
from typing import Any

from jupyter_llm.common.objects import is_a
from jupyter_llm.common.reporting import reporter
from jupyter_llm.errors import PromptError
from jupyter_llm.frames.pipeline.carrying import follow_pandas


class _Accessor:
    """pandas 2 and Polars cache a registered accessor on its frame, so with theirs `del df` would free nothing."""

    def __get__(self, frame: Any, _owner: type | None = None) -> Any:
        from jupyter_llm.frames.accessor import Methods

        if frame is None:
            return Methods
        if is_a(frame, "pandas", "DataFrame") and "llm" in frame.columns:
            _tell_of_hidden_column()
        return Methods(frame)


@cache
def _tell_of_hidden_column() -> None:
    reporter().notice('df.llm is the table methods, and not this frame\'s column named llm. For that, write df["llm"].')


class _OnLazyFrame:
    """`df.llm` itself must not raise, as editors and `inspect` read every attribute."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise PromptError(f"A LazyFrame has no rows yet. Collect it first, as in lf.collect().llm.{name}(...).")


@cache
def install() -> None:
    import wrapt

    # Before Spark 4, Spark Connect's DataFrame has no base class in common with the classic one.
    for library in ("pandas", "polars", "pyspark.sql", "pyspark.sql.connect.dataframe"):
        wrapt.register_post_import_hook(_add, library)


def _add(library: ModuleType) -> None:
    # A module that is still being imported, or a user's own of the same name, has none.
    if hasattr(library, "DataFrame"):
        library.DataFrame.llm = _Accessor()
        if hasattr(library.DataFrame, "__finalize__"):
            follow_pandas(library.DataFrame)
    if hasattr(library, "LazyFrame"):
        library.LazyFrame.llm = _OnLazyFrame()
