"""The XML inside Word and PowerPoint files (Office Open XML)."""
