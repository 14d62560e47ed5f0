"""What a plotting call or IPython returns, as a picture."""

import IPython.display
import pytest
from matplotlib.figure import Figure
from PIL import Image

from jupyter_llm import LLMWarning, PromptError
from jupyter_llm.pictures import marks
from jupyter_llm.pictures.picture import is_picture, picture_of, pictures_of
from jupyter_llm.templating.fields import Fields


def test_any_parts_of_one_figure_are_that_figure_once():
    axes = (figure := Figure(figsize=(2, 1))).subplots(1, 2)
    lines, whole = axes[0].plot([1, 2]), picture_of(figure, "figure").digest
    for value in (axes, axes.reshape(1, 2), lines, (figure, axes), {"left": axes[0]}):
        with marks.collecting(pictures := []):
            Fields({"value": value}).fill("{value}")
        assert [each.digest for each in [*pictures, *pictures_of(value, "--image")]] == [whole, whole]
    assert not any(map(is_picture, ([], [axes[0], 1], [figure, Figure()])))


@pytest.mark.parametrize("has_axes", [False, True])
def test_an_empty_figure_gets_a_notice(has_axes):
    figure = Figure(figsize=(1, 1))
    if has_axes:
        figure.gca()
    with pytest.warns(LLMWarning, match=r"--image is an empty figure.*fig = plt\.gcf\(\)"):
        pictures_of(figure, "--image")
    figure.text(0, 0, "Now it shows something")
    pictures_of(figure, "--image")


def test_an_ipython_image_is_its_picture_and_its_address_is_not_fetched(tmp_path):
    Image.new("RGB", (3, 2), "red").save(file := tmp_path / "red.png")
    for image in (IPython.display.Image(file), IPython.display.Image(file.read_bytes())):
        assert (is_picture(image), picture_of(image, "image").pixels().getpixel((0, 0))) == (True, (255, 0, 0))
    with pytest.raises(PromptError, match="only an address"):
        picture_of(IPython.display.Image(url="red.png"), "image")
