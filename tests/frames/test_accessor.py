import gc
import subprocess
import sys
import weakref

import pandas as pd
import polars as pl
import pytest

import jupyter_llm.frames  # noqa: F401
from support.scripted import says, scripted

LIBRARIES = "import pandas, polars, pyspark.sql"
CHECK = """
from jupyter_llm.frames.accessor import Methods
assert type(pandas.DataFrame().llm) is type(polars.DataFrame().llm) is pyspark.sql.DataFrame.llm is Methods
"""


def run(*lines):
    done = subprocess.run([sys.executable, "-W", "error", "-c", "\n".join(lines)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_it_imports_no_library_and_serves_those_that_come_later():
    run(
        "import sys, jupyter_llm.frames",
        "assert not {'pandas', 'polars', 'pyspark', 'numpy'} & set(sys.modules)",
        LIBRARIES,
        CHECK,
    )


def test_it_serves_the_libraries_that_came_first_and_survives_a_reload():
    run(
        LIBRARIES,
        "import importlib, IPython, jupyter_llm.frames",
        CHECK,
        "shell = IPython.InteractiveShell()",
        "shell.run_line_magic('load_ext', 'jupyter_llm')",
        "shell.run_line_magic('reload_ext', 'jupyter_llm')",
        "importlib.reload(jupyter_llm.frames.install).install()",
        CHECK,
    )


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_that_was_changed_in_place_is_seen_as_it_is(library):
    model, frame = scripted(says("ok"))[0], library.DataFrame({"old": ["a"]})
    frame.llm.generate("{old}", model=model)
    frame.columns = ["new"]
    assert frame.llm.generate("{new}", model=model)["answer"].to_list() == ["ok"]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_is_freed_without_the_garbage_collector(library):
    frame = library.DataFrame({"text": ["a"]})
    assert frame.llm
    reference = weakref.ref(frame)
    gc.disable()
    try:
        del frame
        assert reference() is None
    finally:
        gc.enable()
