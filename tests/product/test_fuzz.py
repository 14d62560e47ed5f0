"""Whatever our parsers are given, they give a sound value or an LLMError."""

import json
import math
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jupyter_llm
from jupyter_llm import LLMError, PromptError
from jupyter_llm.api import presets
from jupyter_llm.commands.flags import split_line
from jupyter_llm.commands.specs import COMMANDS
from jupyter_llm.prompts.template import ChatTemplate
from jupyter_llm.retrieval import saved_indexes
from jupyter_llm.schemas.structured_output import json_output
from jupyter_llm.store.convert.checkpoint import Checkpoint
from jupyter_llm.store.formats.gguf_header import read_header
from jupyter_llm.store.formats.recipe import recipe_from_json
from jupyter_llm.templating.fields import Fields
from jupyter_llm.templating.row_templates import RowTemplate
from support.paths import FORMATS
from support.scripted import scripted

pytestmark = pytest.mark.filterwarnings(
    "ignore::jupyter_llm.LLMWarning", "ignore::SyntaxWarning", "ignore::DeprecationWarning"
)
NAMES = {"x": 1.5, "rows": [{"a": None}], "Person": dict, "f": len}


def joined(*fragments):
    return st.lists(st.sampled_from(fragments) | st.text(max_size=2), max_size=12).map("".join)


def values(*words):
    leaves = st.sampled_from([None, True, -1, 0, 3, 2.5, 10**30, *words])
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(words), inner, max_size=4)
    )


edits = st.lists(st.tuples(st.integers(0, 10**6), st.binary(max_size=4) | st.just(b"\xff" * 8)), min_size=1, max_size=4)


CUT_SHORT = [(100, b"")]


def edited(data, changes, within=None):
    for at, new in changes:
        at %= min(len(data), within or len(data)) or 1
        data = data[:at] + new + data[at + len(new) :] if new else data[:at]
    return data


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "file"


def fuzz(read, inputs, *, good, bad):
    """What `read` makes of `good`. It must refuse `bad`, and it checks its own value for any input that it takes."""

    @given(inputs)
    def attempt(each):
        with suppress(LLMError):
            read(each)

    attempt()
    with pytest.raises(LLMError):
        read(bad)
    return read(good)


@pytest.mark.parametrize(
    "fragments",
    [
        (" ", "--schema ", "--choices ", "--tools ", "--each ", "-n ", "--no-", "--logit-bias ", "--regex=", *'"[]f,1'),
        (*"  =\"'“”\\{}#-1", "--stop", "--seed", "--no-stop", "-q", "nan"),
    ],
    ids=["values", "quotes"],
)
def test_flags(fragments):
    def read(text):
        line = split_line(text, COMMANDS["llm"].options)
        found = line.values(Fields(NAMES))
        assert set(found) <= {option.name for option in COMMANDS["llm"].options}
        assert isinstance(line.argument(Fields(NAMES)), str)
        return found

    lines = joined(*fragments, "{x}", "{rows}", "Person")
    found = fuzz(read, lines, good='--choices f,1 --stop "a {x}" -q', bad='--choices "f')
    assert found == {"choices": ["f", "1"], "stop": ["a 1.5"], "quiet": True}


templates = joined(
    "{",
    "}",
    "{x}",
    "{x",
    "{rows",
    "]}",
    "x",
    "rows",
    "first name",
    "[0]",
    "[a]",
    ".real",
    ":",
    "!r",
    ".2f",
    "csv",
    "\\frac",
)


def test_fields():
    def read(text):
        filled = Fields(NAMES).fill(text)
        if "{" not in text and "}" not in text:
            assert filled == text
        return filled

    assert fuzz(read, templates, good="\\frac{x} {x:.2f}", bad="{rows[7]}") == "\\frac{x} 1.50"


def test_row_templates():
    def read(text):
        template = RowTemplate(text, ["first name", "x", 0, "("], NAMES)
        filled = template.fill(template.read(["<cell>"] * len(template.columns)))
        assert template.columns
        return filled

    assert fuzz(read, templates, good="{first name} and {0}", bad="{rows[0]}") == "<cell> and <cell>"


def test_schemas():
    def read(schema):
        shape = json_output(schema)
        assert shape.grammar
        return shape.schema

    short = joined("name", " int", " list", "[", "]", ",", "?", ":", "|", "\n", " ", "{", "date")
    full = values(
        "type", "object", "array", "string", "properties", "items", "$ref", "#", "enum", "anyOf", "required", "$defs"
    )
    schemas = short | full.filter(lambda each: isinstance(each, dict))
    assert fuzz(read, schemas, good="name int", bad={"type": 3})["properties"] == {"name": {"type": "integer"}}


def test_checkpoint_headers(checkpoint, file):
    whole = (checkpoint / "model.safetensors").read_bytes()

    def read(changes):
        file.write_bytes(edited(whole, changes, within=2500))
        shapes = Checkpoint(file.parent, [file.name]).shapes
        assert sum(map(math.prod, shapes.values())) < file.stat().st_size
        return shapes

    assert fuzz(read, edits, good=[], bad=CUT_SHORT)["model.norm.weight"] == (64,)


def test_gguf_headers(checkpoint, file, tmp_path):
    whole = jupyter_llm.convert(checkpoint, tmp_path / "m.gguf").read_bytes()

    def read(changes):
        file.write_bytes(edited(whole, changes, within=1500))
        header = read_header(file)
        assert header.end_of_tensors <= file.stat().st_size
        return header

    header = fuzz(read, edits, good=[], bad=CUT_SHORT)
    assert (header.architecture, header.get("embedding_length")) == ("llama", 64)


def saved_chat(file):
    return scripted()[0].restore(file).messages


def saved_index(file):
    contents = saved_indexes.read(file).contents
    assert len(contents.passages) == len(contents.vectors)
    return [passage.text for passage in contents.passages], contents.vectors.tolist()


SAVED = [("conversation-1.llm", saved_chat), *((f"index-{version}.zip", saved_index) for version in (1, 2, 3))]


@pytest.mark.parametrize(("name", "open_file"), SAVED)
def test_a_damaged_saved_file_is_refused_or_whole(file, name, open_file):
    whole = open_file(FORMATS / name)

    def read(changes):
        file.write_bytes(edited((FORMATS / name).read_bytes(), changes))
        assert open_file(file) == whole
        return whole

    assert len(fuzz(read, edits, good=[], bad=CUT_SHORT)) > 1


@pytest.mark.parametrize(("name", "open_file"), SAVED)
def test_saved_files_with_a_wrong_part(file, name, open_file):
    with zipfile.ZipFile(FORMATS / name) as source:
        members = {member: source.read(member) for member in source.namelist()}
    (main,) = (member for member in members if member.endswith(".json"))
    record = json.loads(members[main])

    def read(change):
        with zipfile.ZipFile(file, "w") as target:
            for member, content in (members | {main: json.dumps(record | change)}).items():
                target.writestr(member, content)
        return open_file(file)

    wrong = values("role", "content", "user", "temperature", "schema", "tools", "a")
    changes = st.dictionaries(st.sampled_from(list(record)), wrong, min_size=1, max_size=1)
    assert fuzz(read, changes, good={}, bad={"format": "a"}) == open_file(FORMATS / name)


def test_presets(file, monkeypatch):
    monkeypatch.setattr(presets, "presets_file", lambda: file)

    def read(value):
        file.write_text(json.dumps({"format": 1, "presets": value}))
        return presets.preset("a")

    anything = values("a", "temperature", "top_k", "stop")
    one = st.dictionaries(st.sampled_from(["temperature", "top_k", "stop"]), anything, max_size=2)
    inputs = anything | st.fixed_dictionaries({"a": one})
    assert fuzz(read, inputs, good={"a": {"top_k": 3}}, bad={"a": {"top_k": -1}}) == {"top_k": 3}


def test_recipes(file):
    sound = {"format": 1, "pooling": "mean", "limit": 8}

    def read(value):
        recipe = recipe_from_json(json.dumps(value), file)
        assert (recipe.pooling, recipe.limit >= 4) == ("mean", True)
        assert all(isinstance(text, str) for text in recipe.prefixes.values())
        return recipe

    anything = values("format", "pooling", "mean", "limit", "prefixes")
    changes = st.dictionaries(st.sampled_from([*sound, "prefixes", "normalized"]), anything, max_size=1)
    assert fuzz(read, anything | changes.map(sound.__or__), good=sound, bad=sound | {"limit": 3}).limit == 8


def test_a_recipe_of_format_1_opens():
    assert recipe_from_json((FORMATS / "recipe-1.json").read_text(), FORMATS).prefixes == {"query": "query: "}


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% for a in range(99999) %}{{ 'x' * 999 }}{% endfor %}",
        "{{ 'x' * 10000000000 }}",
        "{{ 9 ** 999999999 }}",
        "{{ 'x'.center(9999999999) }}",
        "{{ 'x' | center(9999999999) }}",
        "{{ '%9999999999s' % 'x' }}",
        "{{ '{:9999999999}'.format('x') }}",
        "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% set n = namespace(s=[1]) %}{% for a in range(99) %}{% set n.s = n.s + n.s %}{% endfor %}",
        "{{ ('x' * 999999).replace('x', 'y' * 999999) }}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{{ messages.__class__.__mro__ }}",
    ],
)
def test_a_template_is_bounded(source):
    with pytest.raises(PromptError, match="chat template failed"):
        ChatTemplate(source, {}).render([{"role": "user", "content": "Hi"}])
