"""What a notebook keeps of an answer, and the other ways to see one."""

import copy
import dataclasses
import json

import pytest

import jupyter_llm
from jupyter_llm.notebook.session.code_cells import code_in
from support.kernel import Kernel
from support.scripted import scripted


@pytest.fixture(scope="module")
def kernel():
    with Kernel() as kernel:
        kernel.ok("%load_ext jupyter_llm\n%llm_cache --clear")
        yield kernel


def test_as_code_repeats_the_answer_with_no_network(exact, monkeypatch):
    chat = exact.chat(system='Say "hi".', logit_bias={5: -float("inf")})
    chat.send("Hello", max_tokens=3)
    response = chat.send("Name a {river}.\n", temperature=1.2, max_tokens=8)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    exec(response.as_code(), names := {})
    with names["model"] as again:
        assert (names["response"].prompt_ids, names["response"].text) == (response.prompt_ids, response.text)
        assert (again.info.revision, again.info.n_ctx) == (exact.info.revision, 2048)


def test_a_response_has_only_public_fields_and_keeps_its_code_when_copied():
    response = scripted()[0].generate("Hi", max_tokens=1)
    assert [name for name in dataclasses.asdict(response) if name.startswith("_")] == []
    assert "'Hi'" in copy.deepcopy(response).as_code()


def test_the_output_carries_the_model_and_the_settings(kernel):
    kernel.ok("%llm_load smollm2-135m")
    (shown,) = kernel.ok("%llm --max-tokens 2 --logit-bias 5=-inf --response r Hi").of_kind("display_data")
    record = json.loads(json.dumps(shown["metadata"]["jupyter_llm"], allow_nan=False))
    assert (record["model"]["source"], record["model"]["quant"], len(record["model"]["revision"])) == (
        "smollm2-135m",
        "int8",
        40,
    )
    assert (record["engine"], record["seed"], record["settings"]["max_tokens"]) == (
        "onnx",
        kernel.value("r.settings['seed']"),
        2,
    )


def test_a_new_kernel_gets_the_stored_answers_and_any_change_is_a_miss(kernel):
    def run(kernel, first="Hi", flags="", x=1):
        cells = [
            f"%llm_reset\n%llm_set --reset --cache --max-tokens 9 --logit-bias 258=-99\nx = {x}",
            f"%llm -c {first}",
            f"%llm -c {flags} And {{x}}?",
        ]
        return [kernel.ok(cell).text for cell in cells][-1]

    kernel.use_script()
    original = run(kernel)
    kernel.ok("%llm_set --reset")
    with Kernel() as other:
        other.ok("%load_ext jupyter_llm")
        other.use_script()
        again = run(other)
        assert (again.split("\n")[0], "stored" in again, "stored" in original) == (original.split("\n")[0], True, False)
        assert other.value("scripted_engine.batches") == []
        for change in ({"first": "Hey"}, {"flags": "--top-k 9"}, {"flags": "--no-cache"}, {"x": 2}):
            assert "stored" not in run(other, **change)


def test_show_prompt_generates_nothing(kernel):
    kernel.use_script()
    shown = kernel.ok("%llm --show-prompt --system S --choices a,b Hi").text
    assert kernel.value("scripted_engine.batches") == []
    kernel.ok("%llm --system S --choices a,b --response r Hi")
    text, count = kernel.value("scripted_model.detokenize(r.prompt_ids), len(r.prompt_ids)")
    assert shown == f"{text}\n\n[{count} tokens, in a context of 512]"


def test_show_prompt_leaves_a_cells_turn_in_place(kernel):
    kernel.use_script("Yes.")
    kernel.ok("%llm_reset\n%llm -c one", cell_id="a")
    kernel.ok("%llm -c --show-prompt one", cell_id="a")
    assert "User: one" in kernel.ok("%llm_history").text


def test_tokens_are_static_html(kernel):
    kernel.use_script('<b>é"')
    html = kernel.ok("%llm -f tokens Hi").shown["text/html"]
    assert ("<b>" in html, "<script" in html, html.count("title="), "100.0%" in html, ">é<" in html) == (
        False,
        False,
        6,
        True,
        True,
    )


def test_several_answers_stand_side_by_side(kernel):
    kernel.use_script()
    kernel.ok(
        "with mock.patch('jupyter_llm.api.loading.load', side_effect=[scripted(says(each))[0] for each in 'AB']):\n"
        "    %llm_load x --as a\n    %llm_load y --as b"
    )
    shown = kernel.ok("%llm -m a -m b -o both Hi").shown["text/markdown"]
    assert (kernel.value("both"), shown.count("<td"), shown.count("tokens/s")) == (["A", "B"], 2, 2)
    kernel.ok("%llm_unload a\n%llm_unload b")
    kernel.use_script()
    kernel.ok("%llm -n 3 --seed 1 --regex [a-z]{9} -o three Hi")
    assert len(set(kernel.value("three"))) == 3


def test_json_gives_the_parsed_value_or_an_error(kernel):
    kernel.use_script('{"x": 1}')
    kernel.ok("import dataclasses\n@dataclasses.dataclass\nclass Point:\n    x: int")
    assert kernel.ok("%llm --schema Point -o p Hi").shown["text/markdown"].startswith('```json\n{\n  "x": 1\n}')
    kernel.ok("%llm -f json -o d Hi")
    cut = kernel.run("%llm --schema {Point} --max-tokens 5 -o p Hi")
    assert ("cut off by max_tokens" in cut.error, cut.text[:5], kernel.value("p.x, d")) == (
        True,
        '{"x":',
        (1, {"x": 1}),
    )
    assert "no class or variable named Piont" in kernel.run("%llm --schema Piont Hi").error


def test_code_is_proposed_and_never_run(kernel):
    kernel.use_script("Try:\n```python\nran = True\n```\nDone.")
    kernel.run("total = 1\ntotl + 1")
    for line in ("%llm_fix --response r", "%llm -f code Hi"):
        assert kernel.ok(line).proposed == "ran = True"
    assert kernel.value("'ran' in dir()") is False
    asked = kernel.value("scripted_model.detokenize(r.prompt_ids)")
    assert all(part in asked for part in ("total = 1\ntotl + 1", "NameError", "It failed at: totl + 1"))


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ("```sh\npip x\n```\n1. So\n   ```python\n   a = 1\n   ```", "a = 1"),
        ("```\nb = 2", "b = 2"),
        ("c = 3", "c = 3"),
        ("Yes", ""),
        ("No code here.", ""),
    ],
)
def test_finding_the_code(answer, code):
    assert code_in(answer) == code
    assert code_in("```python\nwrong\n```\nso:\n```python\nright\n```", is_repair=True) == "right"


def test_tool_calls_are_shown(kernel):
    kernel.use_script()
    kernel.ok("from runtime.test_tools import *\nscripted_model = tool_caller(call_of('add', '{\"a\": 2}'), 'Three.')")
    kernel.ok("with mock.patch('jupyter_llm.api.loading.load', return_value=scripted_model):\n    %llm_load tooled")
    assert kernel.ok("%llm --tools add,weather Hi").text.startswith("add(a=2) → 3\n\nThree.")
    assert "Did you mean weather" in kernel.run("%llm --tools wether Hi").error


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("%%llm --te", "--temperature"),
        ("%llm_load smollm2-3", "smollm2-360m"),
        ("%llm -m scr", "scripted"),
        ("%llm -f tok", "tokens"),
        ("%llm_load x --engine ", "onnx"),
    ],
)
def test_tab_completes(kernel, typed, offered):
    kernel.use_script()
    reply = kernel.client.complete(typed, reply=True, timeout=60)["content"]
    assert f"{typed.rpartition(' ')[0]} {offered}" in [
        typed[: reply["cursor_start"]] + match for match in reply["matches"]
    ]


def test_only_the_intended_names_are_public():
    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    errors = {"AnswerError", "LLMError", "LLMWarning", "ModelError", "PromptError", "SettingError"}
    assert public(jupyter_llm) == errors | {
        "Chat",
        "Classifier",
        "Index",
        "Model",
        "Response",
        "Server",
        "Stream",
        "convert",
        "download",
        "load",
        "quantize",
        "read",
        "reviews",
        "serve",
    }
    assert public(jupyter_llm.Server) == {"close", "closed"}
    assert public(jupyter_llm.Index) == {"add", "ask", "open", "refresh", "remove", "save", "search", "sources"}
    assert public(jupyter_llm.Stream) == {"close", "response"}
    assert public(jupyter_llm.Classifier) == {"labels", "open", "predict", "predict_proba", "report", "save"}
    assert public(jupyter_llm.Chat) == {"messages", "reset", "save", "send", "settings", "stream"}
    assert public(jupyter_llm.Model) == {
        *("generate", "agenerate", "stream", "stream_samples", "generate_many", "chat", "restore", "render", "preview"),
        *("tokenize", "detokenize", "token_bytes", "logits", "score", "embed", "rerank"),
        *("entailment", "predict_proba", "labels", "answer"),
        *("last_response", "last_responses", "close", "closed"),
    }
