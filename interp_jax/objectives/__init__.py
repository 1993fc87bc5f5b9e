"""Losses, each with the way it draws its batches."""
