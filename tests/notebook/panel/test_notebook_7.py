"""The sidebar in Notebook 7."""

from support.lab import jupyter_lab, needs_browser
from support.sidebar import CHAT_CELLS, chat_all_round

pytestmark = needs_browser


def test_the_chats_whole_round(tmp_path):
    with jupyter_lab(tmp_path, CHAT_CELLS, app="notebook") as page:
        chat_all_round(page)
