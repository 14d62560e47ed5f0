"""Structured output: what each kind allows, how the model is told of it, and how the answer is parsed."""
