"""Ways to give texts log-probabilities over labels. `base.py` has their interface."""
