"""What each magic accepts. Parsing, `--help`, `?` and the reference page all read this."""

import textwrap
from dataclasses import dataclass, replace
from typing import Literal

from jupyter_llm.settings.declared import EMBED_OPTIONS, LOAD_OPTIONS, PASSAGES, PORT, SETTINGS, TABLE_OPTIONS
from jupyter_llm.settings.options import Option

MAIN = "main"
"""The conversation that `-c` continues."""


@dataclass(frozen=True)
class Command:
    usage: str
    summary: str
    example: str
    options: tuple[Option, ...] = ()
    takes: Literal["text", "code"] | None = None
    """What follows the flags on its line, for a magic that can also have a cell."""

    @property
    def help(self) -> str:
        lines = [self.usage, "", textwrap.fill(self.summary, 100), ""]
        for option in self.options:
            lines += [
                f"  {spelling(option)}",
                textwrap.fill(explanation(option), 100, initial_indent=" " * 6, subsequent_indent=" " * 6),
            ]
        return "\n".join([*lines, "", "Example:", textwrap.indent(self.example, "  ")]).replace("\n\n\n", "\n\n")


def spelling(option: Option) -> str:
    names = {"switch": "", "int": " N", "float": " X", "path": " PATH", "biases": " ID=BIAS", "expression": " EXPR"}
    names["functions"] = " F,G"
    value = " " + "|".join(option.choices) if option.choices else names.get(option.kind, " TEXT")
    return ", ".join(filter(None, [option.short, option.flag])) + value


def explanation(option: Option) -> str:
    shown = option.default not in (None, []) and option.kind != "switch"
    return option.help + (f" Default: {option.default}." if shown else "")


_MODEL = Option("model", "text", "Another loaded model, by name.", short="-m")
_LITERAL = Option("literal", "switch", "Fills no {field}.", False)
_PRESET = Option("preset", "text", "Uses a system prompt and settings that were saved in the panel.")
_SET_PRESET = Option("preset", "text", "Puts a preset from the panel in the place of all the defaults.")
ASK_FLAGS = (
    Option("model", "texts", "Another loaded model, by name. Several are shown side by side.", short="-m"),
    Option("samples", "int", "Shows this many answers side by side.", low=1, high=32, short="-n"),
    Option("output", "text", "Stores the answer in this variable.", short="-o"),
    Option("response", "text", "Stores the whole Response in this variable."),
    Option("continue", "switch", "Continues the conversation named main.", False, short="-c"),
    Option("chat", "text", "Continues the conversation of this name."),
    Option(
        "format",
        "text",
        "How it is shown. code also proposes its code for a cell; tokens colours each by its probability.",
        "markdown",
        choices=("markdown", "text", "json", "code", "tokens"),
        short="-f",
    ),
    Option("quiet", "switch", "Shows no answer.", False, short="-q"),
    Option(
        "each", "expression", "Once for each row of a DataFrame or item of a list; {column} and {item} refer to it."
    ),
    replace(TABLE_OPTIONS["errors"], help="With --each: raise fails the cell at the end, if any row failed."),
    replace(TABLE_OPTIONS["progress"], help="With --each: --no-progress shows no bar."),
    Option(
        "background", "switch", "Frees the kernel at once. The answer goes on in this cell, with a Stop button.", False
    ),
    Option("show_prompt", "switch", "Shows what the model would be given, and generates nothing.", False),
    _PRESET,
    Option(
        "image",
        "expression",
        "A picture, or a list of them, to put before the prompt. It may be repeated.",
        repeats=True,
    ),
    Option("table", "expression", "Computes the answer to a question about this DataFrame, over all its rows."),
    Option(
        "with",
        "expression",
        "Answers from the closest passages of this Index, or says that they hold no answer, and lists them.",
    ),
    Option("passages", "int", "How many passages --with takes, at most.", PASSAGES, low=1),
    Option("mode", "text", "How --with searches.", "hybrid", choices=("hybrid", "vector", "keyword")),
    Option("rerank", "switch", "Orders the passages of --with by the last reranker, or by minilm-reranker.", False),
    Option("sources", "texts", "Holds --with to this file, folder or glob. It may be repeated."),
    Option("decline", "switch", "--no-decline has --with answer even if the passages seem to hold no answer.", True),
    _LITERAL,
)
REMOVE = Option("remove", "path", "Deletes our downloads and conversions of this source, at every precision.")
CACHE_FLAGS = (
    Option("clear", "switch", "Deletes every stored answer.", False),
    Option(
        "limit", "int", "Sets its largest size, in MB. Past that, the oldest answers are dropped.", low=1, high=10**9
    ),
)
_CHAT = Option("chat", "text", "The conversation's name.", MAIN)

COMMANDS = {
    "llm_load": Command(
        "%llm_load SOURCE [flags]",
        "Downloads, converts and loads a model, and makes it the current chat or embedding model. It replaces the last "
        "one of its kind, unless that was named with --as. SOURCE is an alias, a Hub id or address, a path, or "
        "ollama:NAME. With no source it shows the catalogue.",
        "%llm_load smollm2-360m --n-ctx 8192",
        (
            Option("as", "text", "A name for the model, which then stays loaded beside others."),
            *LOAD_OPTIONS.values(),
        ),
    ),
    "llm": Command(
        "%%llm [flags], with the prompt below; or %llm [flags] PROMPT",
        "Streams the model's answer into the cell. {name} in the prompt is filled from the notebook.",
        '%%llm --system "You are a poet." --temperature 0.6 -o poem\nWrite a short poem about {topping} on pizza.',
        (*ASK_FLAGS, *SETTINGS.values()),
        takes="text",
    ),
    "llm_set": Command(
        "%llm_set [flags]",
        "Sets defaults for later cells, as %config LLM.top_p = 0.9 does. With no flags it shows them.",
        "%llm_set --temperature 0 --max-tokens 200",
        (Option("reset", "switch", "Clears every default first.", False), _SET_PRESET, *SETTINGS.values()),
    ),
    "llm_unload": Command(
        "%llm_unload [NAME]",
        "Gives the current or the named model's memory back.",
        "%llm_unload smollm2-360m",
    ),
    "llm_models": Command(
        "%llm_models [flags]",
        "Lists the models that are loaded, on disk and in the catalogue.",
        "%llm_models --remove smollm2-135m",
        (REMOVE,),
    ),
    "llm_info": Command(
        "%llm_info [NAME]", "Shows a model's engine, device, context use, memory and last timings.", "%llm_info"
    ),
    "llm_tokens": Command(
        "%llm_tokens [flags] TEXT; or %%llm_tokens [flags], with the text below",
        "Shows a text as coloured tokens, with their count. Each token's id shows on hover.",
        "%llm_tokens Antidisestablishmentarianism",
        (_MODEL, _LITERAL, Option("special", "switch", "Reads control tokens in the text.", False)),
        takes="text",
    ),
    "llm_embed": Command(
        "%llm_embed EXPR -o NAME [flags]; or %%llm_embed -o NAME [flags], with a text on each line below",
        "Puts the vectors of a string, a list or a Series into a variable, as an array with a row for each text.",
        '%llm_embed df["text"] -o vectors --plot --color df["label"]',
        (
            _MODEL,
            Option("output", "text", "Stores the array in this variable.", short="-o"),
            Option("plot", "switch", "Draws a map of the texts.", False),
            Option("color", "expression", "Colours the map by these values, one for each text."),
            *EMBED_OPTIONS.values(),
        ),
        takes="code",
    ),
    "llm_fix": Command(
        "%llm_fix [flags] [HINT]; or %%llm_fix [flags], with the hint below",
        "Explains the last error, and proposes a corrected cell, which is not run.",
        "%llm_fix The prices are text, such as $1,200",
        (
            _MODEL,
            _LITERAL,
            *(option for option in ASK_FLAGS if option.name in ("output", "response", "show_prompt")),
            *SETTINGS.values(),
        ),
        takes="text",
    ),
    "llm_accept": Command(
        "%llm_accept",
        "Puts the code that a model last proposed in the place of this cell, without running it.",
        "%llm_accept",
    ),
    "llm_cache": Command(
        "%llm_cache [flags]",
        "Shows where the answer cache is, with its size and limit.",
        "%llm_cache --clear",
        CACHE_FLAGS,
    ),
    "llm_panel": Command("%llm_panel", "Shows the control panel.", "%llm_panel"),
    "llm_serve": Command(
        "%llm_serve [flags]",
        "Lets OpenAI clients on this machine use the loaded models, until the kernel ends. It needs the serve extra.",
        "%llm_serve -o server",
        (
            PORT,
            Option("output", "text", "Stores the server, with its url and api_key, in this variable.", short="-o"),
            Option("stop", "switch", "Ends the server.", False),
        ),
    ),
    "llm_save": Command(
        "%llm_save FILE [flags]",
        "Saves a conversation, with its computed state where the engine allows.",
        "%llm_save review.llm --chat review",
        (_CHAT, _MODEL),
    ),
    "llm_restore": Command(
        "%llm_restore FILE [flags]",
        "Puts a saved conversation in the place of the named one.",
        "%llm_restore review.llm --chat review",
        (_CHAT, _MODEL),
    ),
    "llm_history": Command("%llm_history [NAME]", "Shows a conversation.", "%llm_history main", (_CHAT,)),
    "llm_reset": Command("%llm_reset [NAME]", "Forgets a conversation.", "%llm_reset main", (_CHAT,)),
}
