"""The `jupyter-llm` command, as a shell runs it."""

import base64
import hashlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from jupyter_llm.engines.onnx import packages


def run(*arguments, stdin=b"", status=0):
    command = [Path(sys.executable).with_name("jupyter-llm"), *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True)
    assert result.returncode == status, result.stderr
    return result.stdout.decode(), result.stderr.decode()


def test_ask_prints_the_answer_alone(engine):
    flags = ("--engine", engine, "--quant", "f32", "--temperature", 0)
    assert (
        run("ask", "smollm2-135m", *flags, "What is the capital of France?")[0] == "The capital of France is Paris.\n"
    )
    out, err = run(
        "ask", "smollm2-135m", *flags, "--max-tokens", 4, stdin="What is the capital of France?\r\n".encode("utf-16")
    )
    assert (out, "cut at its length limit" in err) == ("The capital of France\n", True)


def test_a_redirected_answer_is_utf_8_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    out, _ = run("ask", "smollm2-135m", "--raw", "--temperature", 0, "--max-tokens", 12, "你好" * 6)
    assert max(out) > "\u2fff"


def test_chat_remembers_until_it_is_reset():
    lines = b"What is the capital of Japan?\nWhat is its population?\n/reset\nWhat is its population?\n/exit\nHi\n"
    out, _ = run("chat", "smollm2-135m", "--temperature", 0, "--max-tokens", 12, "--stop", r"\n", stdin=lines)
    assert ["Tokyo" in line or "Japan" in line for line in out.splitlines()] == [True, True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ask", "smollm2-135m", "Hi", "--temprature", "1"], "Did you mean --temperature?"),
        (["ask", "smollm2-135m", "Hi", "--top-p", "7"], "from 0 to 1"),
        (["ask", "smollm2-135m"], "There is no prompt"),
        (["ask"], "required"),
        (["asks"], "invalid choice"),
    ],
)
def test_a_mistake_is_one_line(arguments, message):
    out, err = run(*arguments, status=1)
    assert (out, err.count("\n"), message in err) == ("", 1, True)


def test_help_and_doctor():
    assert "--min-p" in run("ask", "--help")[0]
    report = [line.split()[:2] for line in run("doctor")[0].splitlines()]
    assert all(["ok", part] in report for part in ("onnx", "llamacpp", "extension"))


def test_doctor_notices_when_the_cpu_package_has_replaced_the_gpu_one(tmp_path, monkeypatch):
    record = tmp_path / "onnxruntime_genai_cuda-0.18.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: onnxruntime-genai-cuda\nVersion: 0.18.0\n")
    digest = base64.urlsafe_b64encode(hashlib.sha256(b"cuda").digest()).rstrip(b"=").decode()
    (record / "RECORD").write_text(f"onnxruntime_fake.so,sha256={digest},4\n")
    (tmp_path / "onnxruntime_fake.so").write_bytes(b"cuda")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert packages.clash() is None
    (tmp_path / "onnxruntime_fake.so").write_bytes(b"cpu")
    report = run("doctor", status=1)[0]
    assert re.search(r"replaced files of onnxruntime-genai-cuda. Run: .*python.* -m jupyter_llm\S+install cuda", report)
