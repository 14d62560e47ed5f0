"""How right labels are, and how sure we can be of that: arrays in, named results out."""
