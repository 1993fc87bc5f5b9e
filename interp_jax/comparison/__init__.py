"""Several models on the same data, and the frames that one model makes between pictures."""
