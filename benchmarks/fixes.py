"""`%llm_fix` on common pandas errors: how often its first proposal runs and is right.

The cells in pandas_errors.toml are model-written. This script runs the proposals, which the product never does,
each in a throwaway process and folder. That is no sandbox, so use it with a model that you trust.
"""

import argparse
import io
import subprocess
import sys
import tempfile
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from figures import table
from IPython.core.interactiveshell import InteractiveShell

SECONDS_TO_RUN = 60


def is_right(setup, code, check):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-I", "-c", f"{setup}\n{code}\nassert {check}"]
        try:
            return subprocess.run(command, cwd=folder, capture_output=True, timeout=SECONDS_TO_RUN).returncode == 0
        except subprocess.TimeoutExpired:
            return False


def proposal_for(shell, setup, cell, flags):
    """The proposed code, and all that `%llm_fix` showed."""
    with redirect_stdout(io.StringIO()):
        shell.reset(new_session=False)
        shell.run_cell(setup, store_history=True).raise_error()
        if shell.run_cell(cell, store_history=True).success:
            raise SystemExit(f"This cell does not fail with this pandas: {cell}")
    with redirect_stdout(shown := io.StringIO()), redirect_stderr(shown):
        result = shell.run_cell(f"%llm_fix -o proposal {flags}", store_history=True)
    result.raise_error()
    return shell.user_ns["proposal"], shown.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--set", default="held_out", choices=("held_out", "tuning"))
    parser.add_argument("--known", action="store_true", help="Check the known fixes, with no model.")
    parser.add_argument("--verbose", action="store_true", help="Show each cell and what was proposed.")
    arguments = parser.parse_args()
    errors = tomllib.loads(Path(__file__).with_name("pandas_errors.toml").read_text("utf-8"))[arguments.set]
    setup, cases = errors["setup"], errors["cases"]
    if arguments.known:
        print(f"{sum(is_right(setup, case['fix'], case['check']) for case in cases)} of {len(cases)} are right.")
        return
    shell = InteractiveShell.instance()
    shell.run_cell(f"%load_ext jupyter_llm\n%llm_load {arguments.model}").raise_error()
    results = {"Without the model": [], "The model's first answer": [], "The model, asked again": []}
    for case in cases:
        code, shown = proposal_for(shell, setup, case["cell"], "--cache --seed 0 --max-tokens 150")
        way = 0 if "fixed without a model" in shown else 2 if "asked again" in shown else 1
        list(results.values())[way].append(right := is_right(setup, code, case["check"]))
        if arguments.verbose:
            print(f"=== {'Right' if right else 'Wrong'}: {case['cell']}\n{shown}", flush=True)
    results["All"] = [right for rights in results.values() for right in rights]
    rows = [(way, str(len(rights)), str(sum(rights))) for way, rights in results.items()]
    print(table(("first proposal", "errors", "runs and is right"), rows))


if __name__ == "__main__":
    main()
