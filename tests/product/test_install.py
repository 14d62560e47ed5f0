"""Installing as a stranger does: in a new environment outside the checkout, with no compiler and no Node."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import nbformat
import pytest

from support.paths import ROOT

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="It downloads every dependency. Set CI=true to run it."
)


def run(*command, **more):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **more)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout + result.stderr


def quickstart_in(folder):
    """With the small model and short answers, as the full one runs in test_magics.py."""
    text = (ROOT / "examples/quickstart.ipynb").read_text(encoding="utf-8").replace("smollm2-360m", "smollm2-135m")
    notebook = nbformat.reads(text, as_version=4)
    next(cell for cell in notebook.cells if cell.cell_type == "code").source += "\n%llm_set --max-tokens 8"
    nbformat.write(notebook, folder / "quickstart.ipynb")
    return [shutil.copy(ROOT / "examples/run_notebook.py", folder), folder / "quickstart.ipynb"]


def test_a_wheel_and_a_git_url_give_the_magics_and_the_sidebar(tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    programs = Path(sysconfig.get_path("scripts", "venv", {"base": tmp_path / "env"}))
    # Git is the only program from outside; Windows keeps its own in one folder with it.
    git = Path(shutil.which("git"))
    if os.name == "posix":
        (programs / "git").symlink_to(git)
    path = os.pathsep.join(map(str, [programs, *[git.parent] * (os.name != "posix")]))
    bare = {"cwd": tmp_path, "env": {**os.environ, "PATH": path, "PYTHONPATH": ""}}
    python, pip = programs / "python", [programs / "python", "-m", "pip"]
    uv = [sys.executable, "-m", "uv", "pip", "install", "--python", python, "--no-build"]
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    # The first has no JupyterLab, as in VS Code.
    for ours, others in ((wheel, ["ipykernel", "nbclient"]), (f"git+{ROOT.as_uri()}", ["jupyterlab"])):
        # uv unpacks the dependencies in a tenth of pip's time. pip then checks them, and installs our package.
        run(*uv, "--requirements", ROOT / "pyproject.toml", *others, cwd=tmp_path)
        run(*pip, "install", "--only-binary", ":all:", "--no-binary", "jupyter-llm", ours, *others, **bare)
        assert "stopped:" in run(python, *quickstart_in(tmp_path), **bare)
        assert (tmp_path / "env/share/jupyter/labextensions/jupyter-llm/package.json").exists()
        if "jupyterlab" in others:
            assert re.search(
                "jupyter-llm.* v0.*enabled.*OK", run(python, "-m", "jupyter", "labextension", "list", **bare)
            )
        run(*pip, "uninstall", "--yes", "jupyter-llm", **bare)


def test_the_quickstart_runs_with_only_llamacpp_importable(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules['onnxruntime'] = sys.modules['onnxruntime_genai'] = None"
    )
    assert "(llamacpp, int8" in run(
        sys.executable, *quickstart_in(tmp_path), env={**os.environ, "PYTHONPATH": str(tmp_path)}
    )
