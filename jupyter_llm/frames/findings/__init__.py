"""From labels and their checked rows to figures: what `evaluate`, `compare`, `estimate` and `report` share."""
