"""The state, the step, the loop and checkpoints."""
