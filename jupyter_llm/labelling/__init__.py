"""Giving texts labels, and checking them by hand. Nothing here knows a DataFrame library's accessor."""
