"""The errors that Hushbeat explains to people instead of showing a traceback."""


class UserError(Exception):
    """Something the user can mend. The message names the cause, then the remedy."""


class UnavailableError(UserError):
    """A broker, database or disk does not answer. A running job waits and tries again."""
