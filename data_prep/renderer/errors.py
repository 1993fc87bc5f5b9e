"""The error that the commands show as one line, without a traceback."""


class InputError(Exception):
    """A path, a setting or a mesh that cannot be used; the message says why."""
