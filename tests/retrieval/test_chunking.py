import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_llm.readers import markdown
from jupyter_llm.readers.grids import as_table
from jupyter_llm.retrieval.chunking import split


def passages_of(text, limit, count=len):
    return [passage for part in markdown.parts(text) for passage in split(part.text, count, limit)]


def test_a_heading_stays_with_its_text():
    passages = passages_of("# Title\n\n## Refunds\n\n" + "Ask us. " * 30, 200)
    assert passages[0].startswith("# Title\n\n## Refunds\n\nAsk us.")


@pytest.mark.parametrize(
    "sentences",
    [["This is a hard\nwrapped line.", "It is\nfollowed by one more."], ["夜行列車は四番線から出発します。"] * 2],
)
def test_a_passage_ends_where_a_sentence_does(sentences):
    assert passages_of(" ".join(sentences), len(sentences[0]) + 8) == sentences


@given(
    st.lists(st.sampled_from([*"ab .\n\r\f\0#。", "\n# ", "\n```", "\n- ", "\r\n"]), max_size=200).map("".join),
    st.integers(1, 40),
)
def test_passages_fit_and_lose_nothing(text, limit):
    passages = passages_of(text, limit)
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(0 < len(passage.strip()) <= limit for passage in passages)


@pytest.mark.parametrize(
    "text",
    ["The train is late. " * 5000, "a" * 100_000, "# a\nb\n" * 5000, "".join("w" + " " * gap for gap in range(500))],
    ids=["prose", "one word", "headings", "growing gaps"],
)
def test_a_character_is_tokenized_only_a_few_times(text):
    counted = []

    def count(part):
        counted.append(len(part))
        return len(part) // 4

    passages_of(text, 200, count)
    assert sum(counted) < 10 * len(text)


HEAD = "| city | limit |\n| --- | --- |\n"
ROWS = [f"| town {number} | {number}0 |" for number in range(30)]


def test_a_table_that_is_split_repeats_its_caption_and_header():
    *tables, rest = passages_of("Hotels:\n\n" + HEAD + "\n".join(ROWS) + "\n\nAsk first.", 120)
    assert (len(tables) > 1, rest) == (True, "Ask first.")
    assert "\n".join(each.removeprefix(f"Hotels:\n\n{HEAD}") for each in tables) == "\n".join(ROWS)
    assert all(each.startswith(f"Hotels:\n\n{HEAD}") for each in tables)


def test_a_table_too_wide_for_a_passage_names_each_values_row_and_column():
    cells = [["id", *(f"question {each}" for each in range(20))], ["---"] * 21, ["A7", *map(str, range(20))]]
    passages = passages_of("\n".join(f"| {' | '.join(row)} |" for row in cells), 100)
    assert all(each.startswith("id: A7\n") for each in passages)
    assert [line for each in passages for line in each.split("\n")[1:]] == [f"question {n}: {n}" for n in range(20)]


@given(st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=5), min_size=2, max_size=8), st.integers(1, 99))
def test_a_tables_passages_fit_and_keep_every_value(lengths, limit):
    grid = [[f"{'h' if row == 0 else 'v'}" * (length + 1) for length in each] for row, each in enumerate(lengths)]
    passages = passages_of(f"Note\n\n{as_table(grid)}", limit)
    assert all(0 < len(passage) <= limit for passage in passages)
    assert "".join(passages).count("v") >= "".join(map("".join, grid)).count("v")
