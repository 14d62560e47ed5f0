"""Scheduling, sampling and detokenizing, which both engines share."""
