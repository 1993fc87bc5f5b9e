"""Sequences, splits, triplets, and one reader a format."""
