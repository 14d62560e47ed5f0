"""Take the README's picture in a real JupyterLab: python docs/make_screenshot.py [FILE] [Light|Dark]"""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from playwright.sync_api import expect

from support.lab import jupyter_lab, open_sidebar, run_command

CELLS = [
    "%load_ext jupyter_llm\n%llm_load minilm\n%llm_load smollm2-360m\n%llm_set --temperature 0\n"
    "from tickets import made_up_tickets\ndf = made_up_tickets()",
    "%%llm\nIn one sentence, what is a {df.topic[2]}?",
    'clf = df.llm.teach("text", ["lost card", "refund", "software bug"], budget=80, cache=False, progress=False)'
    "\nclf.report",
    'out = df.llm.classify("text", clf)\nout[["text", "label", "label_confidence", "label_by"]].head(4).round(2)',
    'out.llm.review("text", "label", n=20)',
    'out.llm.evaluate("label", truth="topic")',
]
QUESTIONS = ["What is a confusion matrix? Be brief.", "Write a short Python function for accuracy."]


def main(file=None, theme="Light"):
    with (
        tempfile.TemporaryDirectory() as folder,
        jupyter_lab(Path(folder), CELLS, (1300, 1500), "tickets.ipynb") as page,
    ):
        shutil.copy(Path(__file__).parents[1] / "examples/tickets.py", folder)
        run_command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
        run_command(page, "notebook:run-all-cells")
        expect(page.get_by_text("macro F1")).to_be_visible()
        run_command(page, "jupyter-llm:open")
        sidebar = open_sidebar(page, "Chat")
        for question in QUESTIONS:
            expect(sidebar.get_by_role("button", name="Send")).to_be_visible()
            sidebar.get_by_label("Message").fill(question)
            sidebar.get_by_label("Message").press("Enter")
            expect(sidebar.get_by_text("stopped:")).to_have_count(QUESTIONS.index(question) + 1)
        page.screenshot(path=file or Path(__file__).with_name("screenshot.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
