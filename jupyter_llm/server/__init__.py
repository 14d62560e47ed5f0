"""The OpenAI-compatible endpoint: a thin translation onto the loop that cells use."""
