"""Take the README's picture in a real JupyterLab: python docs/make_screenshot.py [FILE] [Light|Dark]"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from playwright.sync_api import expect

from support.lab import jupyter_lab, run_command

CELLS = [
    '%load_ext jupyter_llm\n%llm_load smollm2-360m\ntopping = "pineapple"',
    '%%llm --system "You are a poet." --temperature 0\nWrite a four-line poem about {topping} on pizza.',
    "import pandas as pd\n"
    'df = pd.DataFrame({"text": ["Loved it!", "Cold and soggy.", "I will order it again."]})\n'
    'df.llm.sentiment("text")',
]


def main(file=None, theme="Light"):
    with tempfile.TemporaryDirectory() as folder, jupyter_lab(Path(folder), CELLS, (1200, 800), "pizza.ipynb") as page:
        run_command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
        run_command(page, "jupyter-llm:open")
        run_command(page, "notebook:run-all-cells")
        expect(page.locator(".jp-OutputArea table")).to_be_visible()
        expect(page.get_by_text("last speed")).to_be_visible()
        page.screenshot(path=file or Path(__file__).with_name("screenshot.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
