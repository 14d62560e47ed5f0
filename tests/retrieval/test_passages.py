from pathlib import Path

import pytest

from jupyter_llm import Index, LLMWarning, SettingError
from jupyter_llm.api.batch import count_tokens
from jupyter_llm.readers import markdown
from support.paths import FORMATS

MEALS = "## Meals\n\nYou may claim up to {} euros a day."


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for year, limit in ((2023, 40), (2024, 55)):
        Path(f"kb/{year}").mkdir(parents=True)
        Path(f"kb/{year}/policy.md").write_text(f"# Travel\n\nBook early.\n\n{MEALS.format(limit)}")
    Path("kb/bills [old].csv").write_text("item,price\nlunch,12\n")


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("# A\na\n## B\nb\n### C\nc\n## D\nd\n# E\ne", ["A", "A B", "A B C", "A D", "E"]),
        ("# Title\n# A\na\n# B\nb", ["Title A", "Title B"]),
        ("Title\n\nHello.\n\n# A\na", ["Title", "Title A"]),
        ("Title\n=====\n\nHello.\n\nA\n---\na", ["Title", "Title A"]),
        ("Dear all,\n\nHello.\n\n# A\na", ["", "A"]),
        ("---\nlayout: page\n---\n\nTwo lines\nof text\n---\n", [""]),
    ],
)
def test_a_section_knows_its_title_and_the_headings_above_it(text, headings):
    assert [" ".join(part.headings) for part in markdown.parts(text)] == headings


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_sections_of_one_name_are_told_apart_by_their_titles(embedder, mode):
    Path("a.md").write_text(f"# Policy 2023\n\nBook early.\n\n{MEALS.format(40)}")
    Path("b.md").write_text(f'---\ntitle: "Policy 2024"\n---\n\nBook early.\n\n{MEALS.format(55)}')
    index = Index([Path("a.md"), Path("b.md")], model=embedder)
    found = [index.search(f"meals in {year}", 1, mode).iloc[0] for year in (2023, 2024)]
    assert [(each.text, each.context) for each in found] == [
        (MEALS.format(40), "a.md › Policy 2023 › Meals"),
        (MEALS.format(55), "b.md › Policy 2024 › Meals"),
    ]


def test_files_of_one_name_keep_the_folders_that_differ(embedder):
    found = Index(Path("kb"), model=embedder).search("meals in 2024", 9, "hybrid")
    assert (found.context[0], "bills [old].csv" in set(found.context)) == ("2024/policy.md › Travel › Meals", True)


def test_long_headings_leave_the_model_room_for_all_of_a_passage(embedder):
    text = "".join(f"{'#' * level} {'xq ' * 30}\n" for level in range(1, 7)) + "The train is late. " * 99
    found = Index(text, model=embedder).search("train", 99)
    assert max(count_tokens(embedder, each) for each in found.context + "\n" + found.text) <= 240


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ("kb/2023/policy.md", ["kb/2023/policy.md"]),
        (Path("kb/2024"), ["kb/2024/policy.md"]),
        ("policy.md", ["kb/2023/policy.md", "kb/2024/policy.md"]),
        ("kb/**/*.md", ["kb/2023/policy.md", "kb/2024/policy.md"]),
        ("kb/*", ["kb/bills [old].csv"]),
        ("bills [old].csv", ["kb/bills [old].csv"]),
        (["2024/*", "*.csv", 3], [3, "kb/2024/policy.md", "kb/bills [old].csv"]),
    ],
)
def test_sources_holds_a_search_to_some_files(embedder, sources, expected):
    index = Index(Path("kb"), model=embedder)
    index.add("Lunch is at noon.")
    for mode in ("vector", "hybrid"):
        assert sorted(set(index.search("meals", 99, mode, sources=sources).source), key=str) == expected


@pytest.mark.parametrize("sources", ["kb/2023/polcy.md", ["*.md", "*.pdf"], [], "", 7])
def test_a_source_that_matches_nothing_is_refused(embedder, sources):
    with pytest.raises(SettingError, match=r"has nothing from|is empty"):
        Index(Path("kb"), model=embedder).search("meals", sources=sources)


@pytest.mark.parametrize("text", ["kb/*.md", "*.pdf", "my files/**/*", "kb/missing.docx", "kb"])
def test_a_path_or_glob_that_is_given_as_text_gets_a_notice(embedder, text):
    with pytest.warns(LLMWarning, match="was taken as text"):
        Index(text, model=embedder)


@pytest.mark.parametrize("text", ["5 * 3.5", "See notes.md", "example.com", "**Bold**"])
def test_other_texts_get_none(embedder, text):
    assert len(Index(text, model=embedder)) == 1


@pytest.mark.parametrize("header", [False, 0])
def test_refresh_reads_a_saved_indexs_files_as_they_were_added(embedder, header):
    Index(Path("kb"), model=embedder, header=header).save("saved")
    Path("kb/new.csv").write_text("tea,2\nmilk,3\n")
    index = Index.open("saved", model=embedder)
    index.refresh()
    assert len(index.search("milk", 9, sources="new.csv")) == (2 if header is False else 1)


@pytest.mark.parametrize("options", [{"header": -1}, {"header": True}, {"header": "a"}, {"hidden": "no"}])
def test_a_bad_way_to_read_is_refused(embedder, options):
    with pytest.raises(SettingError, match=next(iter(options))):
        Index(Path("kb"), model=embedder, **options)


def test_format_4_opens_with_its_contexts(embedder):
    found = Index.open(FORMATS / "index-4.zip", model=embedder).search("meals in 2024", 1, "hybrid")
    assert (found.text[0], found.context[0]) == (MEALS.format(55), "2024/policy.md › Travel › Meals")
