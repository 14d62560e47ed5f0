"""Reading fields out of a text. Models point to words, and the values come from those words."""
