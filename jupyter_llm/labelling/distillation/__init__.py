"""Teaching an embedding model to label as a chat model does, and the classifier that results."""
