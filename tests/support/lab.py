"""A real JupyterLab on loopback, and Chromium to look at it."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
BROWSER = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="Chromium is not installed")
expect.set_options(timeout=90_000)


def write_notebook(file, cells, kernel="python3"):
    metadata = {"kernelspec": {"name": kernel, "display_name": kernel}}
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=metadata), file)


@contextmanager
def jupyter_lab(folder, cells, size=(1100, 3000), name="test.ipynb", app="jupyterlab"):
    """A page that shows a notebook of these cells, with its kernel ready."""
    write_notebook(folder / name, cells)
    with _server(folder, app) as (address, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(viewport=dict(zip(("width", "height"), size, strict=True)))
        page.set_default_timeout(90_000)
        page.goto(f"{address}/{'lab/tree' if app == 'jupyterlab' else 'notebooks'}/{name}?token={token}")
        wait_until_idle(page)
        yield page
        browser.close()


def wait_until_idle(page):
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'")


def run_command(page, command, **arguments):
    page.evaluate("([command, given]) => { window.jupyterapp.commands.execute(command, given) }", [command, arguments])


@contextmanager
def _server(folder, app):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    command = [
        *(sys.executable, "-m", app, "--no-browser", "--ip=127.0.0.1", f"--port={port}"),
        *(f"--IdentityProvider.token={token}", f"--ServerApp.root_dir={folder}", "--expose-app-in-browser"),
        # JupyterLab would otherwise ask the internet for news, updates and extensions.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    # The checkout's bundle comes before the copy that was installed.
    shutil.copytree(ROOT / "labextension/prebuilt", folder / ".path/labextensions/jupyter-llm")
    (settings := folder / ".CONFIG/lab/user-settings/@jupyterlab/apputils-extension").mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    private = {f"JUPYTER_{name}_DIR": str(folder / f".{name}") for name in ("CONFIG", "DATA", "RUNTIME")}
    environment = {**os.environ, **private, "PYTHONPATH": str(ROOT / "tests"), "JUPYTER_PATH": str(folder / ".path")}
    with (
        (folder / ".server.log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            _wait_for(port, process)
            yield f"http://127.0.0.1:{port}", token
        finally:
            process.terminate()


def _wait_for(port, process):
    for _ in range(600):
        assert process.poll() is None, "The server did not start"
        with socket.socket() as connection:
            if connection.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError("The server did not start")
