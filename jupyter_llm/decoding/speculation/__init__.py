"""Speculative decoding: drafters guess the next tokens, so that one forward step can verify several."""
