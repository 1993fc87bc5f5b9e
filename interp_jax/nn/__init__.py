"""Layers and networks that the models share."""
