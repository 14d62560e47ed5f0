"""The magics themselves. Heavy modules are imported on first use, so that `%load_ext` stays quick."""

import re
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from IPython.core.magic import needs_local_scope, no_var_expand

from jupyter_llm.errors import LLMError, PromptError, SettingError, did_you_mean
from jupyter_llm.notebook.commands import COMMANDS
from jupyter_llm.notebook.conversation import Conversation
from jupyter_llm.notebook.display import CellReporter, has_front_end
from jupyter_llm.notebook.escaping import printable
from jupyter_llm.notebook.flags import Line, split_line
from jupyter_llm.notebook.state import NotebookState
from jupyter_llm.prompts.fields import Fields
from jupyter_llm.reporting import format_bytes, reporting_to
from jupyter_llm.settings import SETTINGS, SHAPES, layered, resolve_settings


@dataclass(frozen=True)
class Call:
    state: NotebookState
    line: Line
    body: str | None
    fields: Fields
    out: CellReporter

    def refuse_words(self, hint: str) -> None:
        if self.line.words:
            raise SettingError(f"{self.line.words[0].text!r} is not a flag. {hint}")

    def flags_and_text(self) -> tuple[dict[str, Any], str]:
        """For a magic whose text is its cell's body, or else the rest of its line."""
        self.refuse_words("The text goes below this line, and a value with spaces goes in quotes.")
        fills = not self.line.switched_on("literal")
        flags = self.line.values(self.fields, fills)
        # The blank lines around a cell's text are not part of it, but the first line's indent is.
        text = self.line.rest if self.body is None else re.sub(r"\A\s*\n", "", self.body).rstrip()
        if not text:
            raise PromptError("There is no prompt. Write one below the %% line, or after a single % on the same line.")
        known = {option.flag for option in self.line.options} | {"-o"}
        if late := next((word for word in self.line.rest.split()[1:] if word in known), None):
            self.out.notice(f"{late} stands in the text, so it is not read as a flag. Flags come first.")
        return flags, self.fields.fill(text) if fills and "each" not in flags else text

    def file(self) -> Path:
        if not (name := self.line.argument(self.fields)):
            raise SettingError("There is no file name. Give one, such as talk.llm.")
        return Path(name)


def llm_load(call: Call) -> None:
    from jupyter_llm import overview

    source, options = call.line.argument(call.fields), call.line.values(call.fields)
    if not source:
        if options:
            raise SettingError("%llm_load has flags but no source. Name a model; %llm_load alone lists some.")
        call.out.say(overview.catalogue_report())
        return
    name = options.pop("as", None)
    try:
        loaded = call.state.models.load(source, name or None, options)
    except BaseException:
        if call.out.output.shown:
            call.out.say(f"{source} was not loaded.")
        raise
    call.out.say(f"Loaded {source}{f' as {name}' if name else ''} ({overview.one_line_report(loaded.model)}).")


def llm(call: Call) -> None:
    from jupyter_llm.notebook.asking import ask

    flags, prompt = call.flags_and_text()
    if "each" in flags:
        from jupyter_llm.notebook.each import ask_each

        ask_each(call.state, prompt, flags, call.fields.namespace, call.out)
    else:
        ask(call.state, prompt, flags)


def llm_fix(call: Call) -> None:
    from jupyter_llm.notebook.asking import ask

    call.refuse_words("%llm_fix works on the last cell that failed.")
    if call.state.repair_prompt is None:
        raise PromptError("No cell has failed since the extension was loaded. Run the failing cell again.")
    unshaped = dict.fromkeys((*SHAPES, "tools"))
    ask(
        call.state,
        call.state.repair_prompt,
        {**unshaped, **call.line.values(call.fields), "format": "code", "repair": True},
    )


def llm_cache(call: Call) -> None:
    from jupyter_llm import stored_answers

    call.refuse_words("To delete the stored answers, write: %llm_cache --clear")
    file = stored_answers.store_file()
    if call.line.values(call.fields).get("clear"):
        stored_answers.clear()
        call.out.say(f"Deleted the stored answers in {file}.")
    else:
        count, size = stored_answers.count(), file.stat().st_size if file.exists() else 0
        call.out.say(f"{count:,} stored answer{'s' * (count != 1)}, {size / 1e3:,.0f} kB, in {file}")


def llm_panel(call: Call) -> None:
    from IPython.display import display

    call.refuse_words("%llm_panel takes nothing.")
    if not has_front_end(call.state.shell):
        raise SettingError("A terminal cannot show the panel. Use %llm_load and %llm_set, or open a notebook.")
    # Its own text form would list every widget in it.
    bundle = call.state.panel.widget._repr_mimebundle_() | {
        "text/plain": "The jupyter-llm panel. It needs a running kernel."
    }
    display(bundle, raw=True)


def llm_tokens(call: Call) -> None:
    from jupyter_llm.notebook.token_view import token_bundle

    flags, text = call.flags_and_text()
    model = call.state.models.get(flags.get("model"), "chat", "embedding").model
    ids = model.tokenize(text, special=flags.get("special", False))
    call.out.output.show(token_bundle(ids, list(map(model._piece, ids))))


def llm_embed(call: Call) -> None:
    from jupyter_llm.notebook.vectors import embed

    if call.body is not None:
        call.refuse_words("The texts go below this line. For a variable's texts, write %llm_embed with one %.")
    flags = call.line.values(call.fields)
    lines = [line.strip() for line in (call.body or "").split("\n") if line.strip()]
    if not lines and not call.line.code:
        raise PromptError("There is nothing to embed. Name a list or a column, or put texts below a %%llm_embed line.")
    embed(call.state, lines or call.fields.evaluate(call.line.code), flags, call.out)


def llm_models(call: Call) -> None:
    from jupyter_llm.overview import models_report
    from jupyter_llm.store.inventory import remove

    call.refuse_words("To delete a model, write: %llm_models --remove SOURCE")
    loaded = call.state.models.all()
    if source := call.line.values(call.fields).get("remove"):
        in_use = [model.info.path for model in loaded.values() if model.info.path]
        call.out.say(f"Freed {format_bytes(remove(source, in_use))}.")
    else:
        call.out.say(models_report(loaded))


def llm_info(call: Call) -> None:
    from jupyter_llm.overview import model_report

    call.out.say(model_report(call.state.models.get(call.line.argument(call.fields), "any").model))


def llm_set(call: Call) -> None:
    call.refuse_words("Write settings as in: %llm_set --temperature 0")
    values, defaults = call.line.values(call.fields), call.state.defaults
    kept = {} if values.pop("reset", False) else defaults.chosen()
    if (name := values.pop("preset", None)) is not None:
        from jupyter_llm.presets import preset

        kept = layered(kept, preset(name))
    wanted = layered(kept, values)
    resolve_settings(wanted, {})  # Refuses settings that rule each other out.
    defaults.choose(dict.fromkeys(SETTINGS) | wanted)
    if not call.line.flags:
        chosen = defaults.chosen()
        shown = {
            name: f"{chosen[name]!r}" if name in chosen else f"{option.default!r} (default)"
            for name, option in SETTINGS.items()
        }
        width = max(map(len, shown))
        call.out.say("\n".join(f"{name:{width}}  {value}" for name, value in shown.items()))


def llm_unload(call: Call) -> None:
    call.out.say(f"Unloaded {call.state.models.unload(call.line.argument(call.fields))}.")


def llm_history(call: Call) -> None:
    from jupyter_llm.notebook.drawing import transcript

    name, conversation = _conversation(call, call.line.argument(call.fields))
    if not conversation.messages:
        others = [other for other, held in call.state.conversations.items() if held.messages]
        call.out.say(
            f"{name} has no turns. " + (f"These have: {', '.join(others)}." if others else "%%llm -c adds one.")
        )
        return
    system = conversation.own_settings.get("system")
    opening = [] if system is None else [{"role": "system", "content": system}]
    call.out.output.show(transcript([*opening, *conversation.messages]))


def llm_reset(call: Call) -> None:
    name, conversation = _conversation(call, call.line.argument(call.fields))
    call.state.conversations.pop(name, None)
    call.out.say(f"Forgot {len(conversation.messages)} messages of {name}.")


def llm_save(call: Call) -> None:
    file, (name, conversation) = call.file(), _conversation(call)
    if not conversation.messages:
        raise PromptError(f"{name} has no turns to save. %%llm -c adds one, and --chat names another conversation.")
    model = call.state.models.get(call.line.values(call.fields).get("model")).model
    # Other defaults are the notebook's, but the system prompt is part of what was said.
    chat = model.chat(**{"system": call.state.defaults.chosen().get("system"), **conversation.own_settings})
    chat.messages += conversation.messages
    chat.save(file)
    call.out.say(f"Saved {len(conversation.messages)} messages of {name} to {file}.")


def llm_restore(call: Call) -> None:
    file, flags = call.file(), call.line.values(call.fields)
    chat, name = call.state.models.get(flags.get("model")).model.restore(file), flags.get("chat") or "main"
    settings, messages = dict(chat._settings), chat.messages
    if messages and messages[0]["role"] == "system":
        settings["system"] = messages.pop(0)["content"]
    call.state.conversations[name] = Conversation(restored=messages, settings=settings)
    call.out.say(f"Restored {len(messages)} messages as {name}.")


def _conversation(call: Call, name: str = "") -> tuple[str, Conversation]:
    """The named conversation. An unknown one is empty, so that a notebook can open with `%llm_reset`."""
    flagged, known = call.line.values(call.fields).get("chat"), call.state.conversations
    if name and flagged:
        raise SettingError(f"Two conversations are named, {name} and {flagged}. Keep one.")
    name = name or flagged or "main"
    if name not in known and (hint := did_you_mean(name, known)):
        call.out.notice(f"There is no conversation named {name}. {hint}")
    return name, known.get(name, Conversation())


TAKE_TEXT = (llm, llm_tokens)
TAKE_CELLS = (*TAKE_TEXT, llm_embed)
ACTIONS = (
    *TAKE_CELLS,
    llm_load,
    llm_fix,
    llm_cache,
    llm_panel,
    llm_unload,
    llm_models,
    llm_info,
    llm_set,
    llm_history,
    llm_reset,
    llm_save,
    llm_restore,
)


def as_magic(action: Callable[[Call], None], state: NotebookState) -> Callable[..., None]:
    """Wrap an action with what all magics share: flags, help, notices, and errors with no traceback."""
    command = COMMANDS[action.__name__]

    def magic(line: str, cell: str | None = None, local_ns: Mapping[str, Any] | None = None) -> None:
        out = CellReporter(state.shell)
        fields = Fields(ChainMap(dict(local_ns or {}), state.shell.user_ns))
        try:
            with reporting_to(out):
                parsed = split_line(
                    line, command.options, action in TAKE_TEXT and cell is None, takes_code=action is llm_embed
                )
                if parsed.wants_help:
                    out.say(command.help)
                else:
                    action(Call(state, parsed, cell, fields, out))
        except (LLMError, KeyboardInterrupt) as error:
            _shorten(error)
            raise

    magic.__name__, magic.__doc__ = action.__name__, command.help
    wrapped: Callable[..., None] = no_var_expand(needs_local_scope(magic))
    return wrapped


def _shorten(error: BaseException) -> None:
    """IPython shows these lines in place of a traceback, and the cell still counts as failed."""
    sys.stdout.flush()
    line = printable(f"{type(error).__name__}: {error}") if isinstance(error, LLMError) else "Interrupted."
    error._render_traceback_ = lambda: [line]  # type: ignore[attr-defined]
