"""The kinds of item: images, graphs, counts and arrays."""
