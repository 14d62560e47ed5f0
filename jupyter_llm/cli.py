"""The `jupyter-llm` command."""

import argparse
import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, NoReturn

import jupyter_llm
from jupyter_llm import __version__
from jupyter_llm.api import files
from jupyter_llm.api.loading import load
from jupyter_llm.api.stream import Stream, read_to_end
from jupyter_llm.commands.flags import unknown_flag
from jupyter_llm.commands.specs import CACHE_FLAGS, REMOVE, explanation
from jupyter_llm.common.extras import check_extra
from jupyter_llm.common.reporting import Reporter, format_bytes, reporting_to
from jupyter_llm.common.terminal import printable
from jupyter_llm.common.textfiles import decode_text
from jupyter_llm.errors import AnswerError, LLMError, PromptError
from jupyter_llm.reports import doctor, overview
from jupyter_llm.reports.cache import cache_report
from jupyter_llm.server.keys import key_file
from jupyter_llm.settings.declared import CONVERT_OPTIONS, DOWNLOAD_OPTIONS, LOAD_OPTIONS, PORT, SETTINGS
from jupyter_llm.settings.options import Option
from jupyter_llm.store.sources import inventory

_INTERRUPTED = 130
_NOT_ON_THE_COMMAND = ("logprobs", "tools", "tool_rounds")


class _Console(Reporter):
    def notice(self, text: str) -> None:
        print(f"Note: {printable(text)}", file=sys.stderr)

    def thinking(self, text: str) -> None:
        print(printable(text), end="", file=sys.stderr, flush=True)


def ask(model: str, prompt: list[str], **flags: Any) -> None:
    """Answer one prompt. Piped input follows the prompt, or is the prompt."""
    piped = "" if sys.stdin is None or sys.stdin.isatty() else _read_pipe()
    text = "\n\n".join(filter(None, [" ".join(prompt), piped.rstrip()]))
    if not text:
        raise PromptError("There is no prompt. Give one after the model, or pipe it in.")
    with load(model, **_among(flags, LOAD_OPTIONS)) as loaded:
        _print(loaded.stream(text, **_among(flags, SETTINGS)))


def chat(model: str, **flags: Any) -> None:
    """Hold a conversation. Ctrl-C stops an answer, /reset starts again, and /exit or Ctrl-D leaves."""
    with load(model, **_among(flags, LOAD_OPTIONS)) as loaded:
        conversation = loaded.chat(**_among(flags, SETTINGS))
        while (line := _read_line()) not in (None, "/exit", "/quit"):
            try:
                if line == "/reset":
                    conversation.reset()
                elif line:
                    _print(conversation.stream(line))
            except KeyboardInterrupt:
                print("[interrupted]", file=sys.stderr)
            except (PromptError, AnswerError) as error:
                print(printable(str(error)), file=sys.stderr)


def serve(models: list[str], port: int = 0, **flags: Any) -> None:
    """Answer OpenAI clients on this machine, until Ctrl-C."""
    check_extra("serve", "Serving", "starlette", "uvicorn")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `kill` deletes the key's file too.
    with ExitStack() as closing:
        loaded = [closing.enter_context(load(source, **flags)) for source in dict.fromkeys(models)]
        server = closing.enter_context(jupyter_llm.serve(*loaded, port=port))
        file = closing.enter_context(key_file(server.api_key))
        print(printable(f"Serving {', '.join(models)} at {server.url}\nIts key is in the file {file}"), flush=True)
        while not server.closed:
            time.sleep(1)


def download(source: str, **flags: Any) -> None:
    """Fetch a model's files, and print their path."""
    print(files.download(source, **flags))


def convert(source: str, out: str, **flags: Any) -> None:
    """Write a safetensors checkpoint as an ONNX folder, or as a GGUF file if OUT ends in .gguf."""
    print(files.convert(source, out, **flags))


def quantize(gguf: str, out: str, quant: str) -> None:
    """Write a GGUF file again at another precision, such as Q4_K_M."""
    print(files.quantize(gguf, out, quant))


def models(remove: str | None = None) -> None:
    """List the models on disk and in the catalogue."""
    print(f"Freed {format_bytes(inventory.remove(remove, []))}." if remove else printable(overview.models_report()))


def cache(**flags: Any) -> None:
    """Show the answer cache's place, size and limit."""
    print(printable(cache_report(**flags)))


def check() -> int:
    """Check the engines, the devices, ONNX Runtime's packages and the extension."""
    found = list(doctor.findings(__version__))
    print(overview.table(found))
    return int(any(level == doctor.PROBLEM for level, _, _ in found))


_GENERATING = (
    *(option for option in SETTINGS.values() if option.name not in _NOT_ON_THE_COMMAND),
    *LOAD_OPTIONS.values(),
)
_COMMANDS: dict[str, tuple[Callable[..., int | None], Sequence[str], Sequence[Option]]] = {
    "ask": (ask, ["model", "prompt"], _GENERATING),
    "chat": (chat, ["model"], _GENERATING),
    "serve": (serve, ["models"], [PORT, *LOAD_OPTIONS.values()]),
    "download": (download, ["source"], [LOAD_OPTIONS["dir"], *DOWNLOAD_OPTIONS.values()]),
    "convert": (convert, ["source", "out"], [*CONVERT_OPTIONS.values()]),
    "quantize": (quantize, ["gguf", "out", "quant"], []),
    "models": (models, [], [REMOVE]),
    "cache": (cache, [], CACHE_FLAGS),
    "doctor": (check, [], []),
}


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    parser, commands = _parsers()
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would use a code page that lacks most scripts.
    try:
        if not words or words[0] not in _COMMANDS:
            parser.parse_args(words[:1] or ["--help"])
        action, _, options = _COMMANDS[words[0]]
        parsed, unknown = commands[words[0]].parse_known_intermixed_args(words[1:])
        if unknown:
            raise unknown_flag(unknown[0].partition("=")[0], [option.flag for option in options])
        with reporting_to(_Console()):
            return action(**_checked(vars(parsed), options)) or 0
    except LLMError as error:
        print(f"jupyter-llm: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # That is only `| head` having read enough.
            print(f"jupyter-llm: {error}", file=sys.stderr)
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LLMError(f"{message}. See {self.prog} --help.")


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(prog="jupyter-llm", description="Open language models on this machine.")
    parser.add_argument("--version", action="version", version=__version__)
    chooser, commands = parser.add_subparsers(), {}
    for name, (action, positionals, options) in _COMMANDS.items():
        summary = action.__doc__
        command = commands[name] = chooser.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for positional in positionals:
            count = {"prompt": "*", "models": "+"}.get(positional)
            command.add_argument(positional, metavar=positional.upper().removesuffix("S"), nargs=count)
        for option in options:
            kind: Any = argparse.BooleanOptionalAction if option.kind == "switch" else "append"
            text = explanation(option).replace("%", "%%")
            command.add_argument(option.flag, action=kind, default=argparse.SUPPRESS, help=text)
    return parser, commands


def _checked(values: dict[str, Any], options: Iterable[Option]) -> dict[str, Any]:
    for option in options:
        if option.name in values and option.kind != "switch":
            values[option.name] = option.combine([option.parse(option.unescape(word)) for word in values[option.name]])
    return values


def _among(flags: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: flags[name] for name in names if name in flags}


def _read_pipe() -> str:
    reminder = threading.Timer(2, _Console().notice, ["Waiting for the piped input to end."])
    reminder.start()
    try:
        return decode_text(sys.stdin.buffer.read(), "The piped input")
    finally:
        reminder.cancel()


def _read_line() -> str | None:
    try:
        return input("> " if sys.stdin.isatty() else "").strip()
    except EOFError:
        return None


def _print(stream: Stream) -> None:
    try:
        # A terminal would obey control characters; a pipe gets the text exactly.
        read_to_end(stream, lambda piece: print(printable(piece) if sys.stdout.isatty() else piece, end="", flush=True))
    finally:
        print()
    if stream.response.finish_reason == "length":
        _Console().notice("The answer was cut at its length limit. See --max-tokens and --n-ctx.")
