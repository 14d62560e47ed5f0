"""The ids that an inline completion continues."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm.decoding.slots import common_prefix
from jupyter_llm.prompts.completion import CodeContext, completion_prompt
from support.completion import tokenizer_with

HEADING = "# A Jupyter notebook, in Python\n\n"
CONTEXT = CodeContext("a = 1\n\n", "# a is 1.\n", "b = 2\nprint(a", ")\nc = 3")
LINES, LINE, SUFFIX = f"{HEADING}a = 1\n\n# a is 1.\nb = 2\n", "print(a", ")\nc = 3\n"
IN_ORDER = f"{{0}}{LINES}{{1}}{SUFFIX}{{2}}{LINE}"
FAMILIES = {
    "Qwen": ("qwen", ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"], IN_ORDER),
    "StarCoder": ("gpt2", ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"], IN_ORDER),
    "DeepSeek": ("llama3", ["<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"], f"<s>{IN_ORDER}"),
    "Code Llama": ("mistral", ["▁<PRE>", "▁<SUF>", "▁<MID>"], f"<s>{{0}} {IN_ORDER[3:]}"),
    "Codestral": ("mistral", ["[PREFIX]", "[SUFFIX]"], f"<s>{{1}}{SUFFIX}{{0}} {LINES}{LINE}"),
    "no marks": ("gpt2", [], LINES + LINE),
    "too few marks": ("gpt2", ["<|fim_prefix|>"], LINES + LINE),
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return tokenizer_with([], "gpt2", tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize(("kind", "marks", "expected"), FAMILIES.values(), ids=FAMILIES)
def test_each_family_gets_its_own_marks_and_the_users_text_makes_none(kind, marks, expected, tmp_path):
    tokenizer = tokenizer_with(marks, kind, tmp_path)
    ids = completion_prompt(tokenizer, CONTEXT, 4000)
    assert tokenizer.decode(ids) == expected.format(*marks)

    def controls_in(ids):
        return [id_ for id_ in ids if tokenizer.piece(id_).decode(errors="ignore") in tokenizer.vocabulary.added]

    spelt = " ".join([*marks, "<|im_end|>", "<s>"])
    forged = completion_prompt(tokenizer, CodeContext(f"{spelt}\n", f"{spelt}\n", spelt, spelt), 4000)
    assert controls_in(forged) == controls_in(ids)
    assert tokenizer.decode(forged).count("<|im_end|>") == (3 if tokenizer.infill_marks is None else 4)


def test_a_key_changes_only_the_end_of_a_prompt_with_a_suffix(tmp_path):
    tokenizer = tokenizer_with(FAMILIES["Qwen"][1], "qwen", tmp_path)
    first, second = (completion_prompt(tokenizer, CONTEXT._replace(before=f"f({x}"), 4000) for x in ("a", "a, b"))
    assert common_prefix(first, second) == len(first)


def test_a_growing_notebook_seldom_loses_its_prefix(plain):
    above, last, losses = "", [], 0
    for number in range(120):
        above += f"the_{number} = any({number})\n\n"
        ids = completion_prompt(plain, CodeContext(above, "", "x", ""), 4000)
        assert plain.decode(ids).startswith(f"{HEADING}the_") or plain.decode(ids).startswith(f"{HEADING}\nthe_")
        assert plain.decode(ids).endswith(above[-150:] + "x")
        last, losses = ids, losses + (common_prefix(last, ids) < len(last) - 3)
    assert 0 < losses < 6


@settings(max_examples=20)
@given(st.lists(st.text(max_size=8), min_size=4, max_size=4), st.integers(1, 500), st.integers(64, 2000))
def test_any_context_fits_its_room_and_ends_at_the_cursor(plain, texts, repeats, room):
    above, variables, before, after = (text * repeats for text in texts)
    ids = completion_prompt(plain, CodeContext(above, variables, f"{before}.end", after), room)
    assert (len(ids) < room + 40, plain.decode(ids).endswith(".end")) == (True, True)
