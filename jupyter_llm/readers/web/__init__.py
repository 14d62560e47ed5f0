"""The steps from a parsed web page to Markdown: its styles, what is hidden, and its special elements."""
