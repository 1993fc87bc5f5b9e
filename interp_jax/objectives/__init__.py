"""What the losses of several models share. A model's own loss is in its own file."""
