"""The one exception that means "the input is at fault, and the message says how"."""


class DiscoverError(Exception):
    """A problem that the user can fix. The command line prints it without a traceback."""
