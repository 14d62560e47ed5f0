"""The details that have a form of their own, and so need no model.

Each rule reads a normalised text, and takes linear time: a repeat is bounded, or else it is possessive, and a
look-behind keeps a long run from being tried at each of its characters.
"""
