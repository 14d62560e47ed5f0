"""The shapes that an answer can be held to: what each allows, how the model is told, and how it is parsed."""
