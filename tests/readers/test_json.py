import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.documents import pages

WORDS = st.text('aü東😀\\"u0', min_size=1, max_size=6)
VALUES = st.recursive(
    WORDS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=6
)


@pytest.mark.parametrize(
    ("name", "content", "parts"),
    [
        (
            "a.json",
            r'[{"name": "M\u00fcller", "due": 1.50}, {"ok": true}]',
            [(1, "name: Müller\ndue: 1.50"), (2, "ok: true")],
        ),
        (
            "a.json",
            '{"tags": ["a", 1], "rows": [{"x": null, "x": 2}, {"y": {"z": 3}}]}',
            [(None, "tags: a, 1\nrows:\n  x: null\n  x: 2\n\n  y:\n    z: 3")],
        ),
        ("a.jsonl", '{"a": "x\u2028y"}\r\n\r\n{"a": "\\u00fc', [(1, "a: x\u2028y"), (3, '{"a": "ü')]),
        ("a.jsonl", '[\n {"a": " x "}\n]', [(1, "a: x")]),
        ("a.json", '{"a": 1}\n{"a": 2}\n', [(1, "a: 1"), (2, "a: 2")]),
        ("a.json", r"// \ud83d\ude00 \\u00fc", [(None, r"// 😀 \\u00fc")]),
        ("a.json", r'{"cut": "\ud83d"}', [(None, "cut: ?")]),
    ],
)
def test_json_is_read_by_records_with_its_letters(tmp_path, name, content, parts):
    (tmp_path / name).write_bytes(content.encode())
    assert pages(tmp_path / name) == parts


@settings(max_examples=25)
@given(st.lists(st.dictionaries(WORDS, VALUES, min_size=1, max_size=3), min_size=1, max_size=3))
def test_records_give_the_same_text_however_they_are_saved(tmp_path_factory, records):
    folder = tmp_path_factory.getbasetemp()
    (folder / "plain.json").write_text(json.dumps(records, indent=2, ensure_ascii=False), "utf-8")
    (folder / "lines.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert pages(folder / "plain.json") == pages(folder / "lines.jsonl")


def test_each_text_of_a_list_is_a_record(tmp_path):
    (tmp_path / "a.json").write_text('["Late, again", "Fine"]')
    assert pages(tmp_path / "a.json") == [(1, "Late, again"), (2, "Fine")]
