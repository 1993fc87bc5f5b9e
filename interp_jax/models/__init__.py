"""Flax modules, one model a file, and the layers that they share."""
