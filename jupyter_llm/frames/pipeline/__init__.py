"""What the verbs share: arguments, inputs, plans, errors, earlier results and provenance."""
