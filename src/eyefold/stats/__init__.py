"""Metrics, intervals and tests. No torch."""
