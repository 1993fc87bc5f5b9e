"""One run: its job, its work directory, and loading it again."""
