"""A result whose columns are there already: the user's own, or those of an earlier run."""

import pytest

import jupyter_llm.frames  # noqa: F401
from jupyter_llm import LLMWarning, SettingError
from support.scripted import says, scripted
from support.tickets import LABELS, teacher, tickets

pytestmark = pytest.mark.usefixtures("empty_home")


@pytest.mark.quick
@pytest.mark.parametrize("existing", ["error", "retry"])
def test_a_user_is_never_advised_to_replace_a_column_of_their_own(frame, existing):
    with pytest.raises(SettingError, match="into=") as caught:
        frame({"text": ["a"], "label": ["card"]}).llm.classify("text", LABELS, model=teacher()[0], existing=existing)
    assert "replace" not in str(caught.value)


@pytest.mark.quick
def test_an_earlier_result_does_not_make_a_users_column_ours(frame):
    model = scripted(says('{"age": 3}'))[0]
    first = frame({"text": ["a"], "city": ["Oslo"]}).llm.extract("text", "age int", infer=True, model=model)
    with pytest.raises(SettingError, match="into=") as caught:
        first.llm.extract("text", "city", model=model)
    assert "replace" not in str(caught.value)


@pytest.mark.quick
def test_replacing_a_users_own_column_is_told(frame):
    table = frame({"text": ["a card"], "label": ["mine"], "label_by": ["Ada"]})
    with pytest.warns(LLMWarning, match="label is not one of our results.*into="):
        result = table.llm.classify("text", LABELS, model=teacher()[0], existing="replace")
    assert (result["label"][0], result["label_by"][0], table["label"][0]) == ("card", "Ada", "mine")


@pytest.mark.parametrize("has_provenance", [True, False], ids=["as it is", "as from CSV"])
def test_replace_takes_away_all_columns_of_the_earlier_result(frame, embedder, has_provenance):
    table = frame({"text": list(tickets().text[:12]), "label_source": ["mine"] * 12})
    first = table.llm.classify("text", LABELS, budget=4, probabilities=True, model=teacher()[0], embedder=embedder)
    if not has_provenance:
        first = frame({name: first[name].to_list() for name in first.columns})
    again = first.llm.classify("text", LABELS[:2], model=teacher()[0], existing="replace")
    assert list(again.columns) == ["text", "label_source", "label", "label_confidence", "label_error"]
    assert list(again.llm.provenance) == list(again.columns[2:])
