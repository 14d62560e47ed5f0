"""Checking labels by hand: which rows a person sees, and where their verdicts are kept."""
