"""The one exception that is the user's to fix."""


class InputError(ValueError):
    """A setting, path or array is unusable. The command line prints it as one line."""
