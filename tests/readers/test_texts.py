import json

import pytest

from jupyter_llm import PromptError, SettingError, read
from jupyter_llm.readers.reading import Reading
from jupyter_llm.retrieval.documents import gather


def sections_of(file, content):
    file.write_bytes(content.encode())
    (document,) = gather(file, 0, Reading()).documents
    return [part.text for part in document.parts]


@pytest.mark.parametrize(
    "code",
    [
        "```sh\n# comment\nmake\n```",
        "~~~~\n```\n# comment\n~~~~",
        "1. ```sh\n   # comment\n   ```",
        "    # comment\n    make",
        "#hashtag",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_markdown_is_split_at_its_headings_and_not_at_comments(code, line_end):
    parts = [part.replace("\n", line_end) for part in ("Hello\f.", f"# Build\n## Linux\nRun:\n\n{code}", "# Test\nOK")]
    (document,) = gather(line_end.join(parts), 0, Reading()).documents
    assert [part.text for part in document.parts] == parts


def test_a_files_kind_says_whether_it_has_headings(tmp_path):
    content = "# one\nx = 1\n# two\ny = 2\n"
    assert sections_of(tmp_path / "script.py", content) == [content]
    assert sections_of(tmp_path / "note.MD", content) == ["# one\nx = 1", "# two\ny = 2"]


def test_a_notebook_is_split_at_the_headings_of_its_markdown_cells(tmp_path):
    cells = [
        {"cell_type": "markdown", "source": ["# Load\n", "```"]},
        {"cell_type": "code", "source": "x = 1\n# comment\ny = 2", "outputs": ["noise"]},
        {"cell_type": "markdown", "source": ["Done.\n", "# Plot"]},
        {"cell_type": "code", "source": ["plot(x)"]},
    ]
    assert sections_of(tmp_path / "a.ipynb", json.dumps({"cells": cells})) == [
        "# Load\n```\n\nx = 1\n# comment\ny = 2\n\nDone.",
        "# Plot\n\nplot(x)",
    ]


@pytest.mark.parametrize("content", ["", "[1]", "{}", '{"cells": [7]}', '{"cells": [{"source": [1]}]}'])
def test_what_is_no_notebook_is_refused(tmp_path, content):
    with pytest.raises(PromptError, match="is not a notebook"):
        sections_of(tmp_path / "a.ipynb", content)


@pytest.mark.parametrize("content", ["done\0\n", "done\a\n", "10%\b\b\b20%\b\b\b\x1b[0m\n"])
def test_a_log_with_a_stray_control_character_is_read(tmp_path, content):
    assert sections_of(tmp_path / "run.log", content) == [content]


@pytest.mark.parametrize("content", ["\0" * 99, "\1\2\3\4 words", "%PDF-1.4\n1 0 obj", "{\\rtf1 Hello}"])
def test_a_binary_file_is_refused_even_if_it_decodes(tmp_path, content):
    with pytest.raises(PromptError, match="not plain text"):
        sections_of(tmp_path / "file", content)


def test_markup_and_embedded_data_make_no_text_but_code_and_blanks_to_fill_do(tmp_path):
    kept = "```html\n<div>code</div>\n```\n\n<YOUR NAME>\n"
    markup = '<style>\np {color: red}\n</style>\n\n<!-- to do -->\n\n<div align="center"><b>Hello</b></div>\n\n'
    (text,) = sections_of(tmp_path / "a.md", f"![Chart](data:image/png;base64,{'QUJD' * 999})\n\n{markup}{kept}")
    assert text.split() == ["![Chart]()", "Hello", *kept.split()]


def test_our_own_questions_make_no_text(tmp_path):
    sources = [
        "%load_ext jupyter_llm\n%llm Is it late?",
        "%%llm --with index\nWhen is the train?",
        'index.ask("When is the train?")',
        "re.search(pattern, line)",
    ]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    (text,) = sections_of(tmp_path / "a.ipynb", json.dumps({"cells": cells}))
    assert text.split() == ["%load_ext", "jupyter_llm", "re.search(pattern,", "line)"]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp1251", "Да"), ("cp1250", "Łódź"), ("shift_jis", "東京"), ("gbk", "北京"), ("mac_roman", "é")],
)
def test_an_encoding_settles_what_is_too_short_to_detect(tmp_path, encoding, text):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read(tmp_path, encoding=encoding).text.tolist() == [text]
    with pytest.raises(PromptError, match="is not text in utf-8"):
        read(tmp_path / "a.txt", encoding="utf-8")


@pytest.mark.parametrize("encoding", ["klingon", "rot13", 8])
def test_what_is_no_encoding_is_refused(tmp_path, encoding):
    with pytest.raises(SettingError, match="is no encoding"):
        read(tmp_path, encoding=encoding)
