"""Reading fields out of a text, with the words that support each."""
