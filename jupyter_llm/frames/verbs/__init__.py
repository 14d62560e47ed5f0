"""One file for each method of `df.llm`."""
