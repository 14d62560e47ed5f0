"""Take the README's picture in a real JupyterLab: python docs/make_screenshot.py [FILE] [Light|Dark]"""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from playwright.sync_api import expect

from support.lab import jupyter_lab, open_sidebar, run_command

CELLS = [
    "%load_ext jupyter_llm\n%llm_load minilm\n%llm_load minilm-nli\n%llm_load smollm2-360m\n%llm_set --temperature 0\n"
    'from comments import made_up_comments\ndf = made_up_comments().assign(month=lambda df: df["date"].str[:7])',
    "%%llm\nIn one sentence, what is a codebook in content analysis?",
    'codebook = {"service": "complains about slow or rude service", "food": "complains about the food",\n'
    '            "price": "complains about high prices", "no complaint": "is happy with everything"}\n'
    'out = df.llm.classify("text", codebook, model=["minilm", "minilm-nli"], progress=False)',
    'check = out.llm.review("text", n=150, by="month", file="verdicts.json")\n'
    'check.record(check.rows["known"][:140])  # The comments are made up, so their labels are known.\ncheck',
    'out.llm.estimate("label", truth=check, by="month")',
]
QUESTIONS = ["What is a confusion matrix? Be brief.", "Write a short Python function for accuracy."]


def main(file=None, theme="Light"):
    with (
        tempfile.TemporaryDirectory() as folder,
        jupyter_lab(Path(folder), CELLS, (1300, 1500), "study.ipynb") as page,
    ):
        shutil.copy(Path(__file__).parents[1] / "examples/comments.py", folder)
        run_command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
        run_command(page, "notebook:run-all-cells")
        expect(page.get_by_text("plain count of labels")).to_be_visible()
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
