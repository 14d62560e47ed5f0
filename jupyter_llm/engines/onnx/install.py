"""Swapping ONNX Runtime's packages for another device's: `python -m jupyter_llm.engines.onnx.install DEVICE`.

They write the same files, so the old ones must go first. As one program, it can stop before that if the new ones
cannot be had, in any shell. It imports no runtime, whose files Windows would then lock.
"""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from tempfile import TemporaryDirectory

from jupyter_llm.common.extras import python_command
from jupyter_llm.engines.onnx import packages


def main(arguments: Sequence[str] | None = None) -> str | None:
    """Returns what went wrong, for `sys.exit`."""
    parser = argparse.ArgumentParser(description="Install ONNX Runtime for a device. Shut down your kernels first.")
    parser.add_argument("device", choices=packages.GENAI)
    device = parser.parse_args(arguments).device
    if find_spec("pip") is None:
        return f"This environment has no pip. First run: {python_command('-m', 'ensurepip')}"
    wanted = packages.requirements(device)
    with TemporaryDirectory() as wheels:
        if not _pip("download", "--only-binary", ":all:", "--dest", wheels, *wanted):
            return f"The packages for {device} cannot be fetched for this machine, as pip says above. Nothing changed."
        if (present := packages.installed()) and not _pip("uninstall", "--yes", *present):
            return "The old packages cannot be removed. Shut down the kernels that use them, and run this again."
        if not _pip("install", "--no-index", "--find-links", wheels, *wanted):
            return "The old packages are gone, and the new ones did not install. Fix what pip says, and run this again."
    print(f"Installed ONNX Runtime for {device}. Restart the kernel.")
    return None


def _pip(*arguments: str) -> bool:
    return subprocess.run([sys.executable, "-m", "pip", *arguments]).returncode == 0


if __name__ == "__main__":
    sys.exit(main())
