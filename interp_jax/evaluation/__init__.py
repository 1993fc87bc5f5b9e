"""Metrics, no-model rows and intervals."""
