"""The one kind of error that is shown to people."""


class RapportError(Exception):
    """A fault that its reader can mend.

    The message is one line that names the cause and the fix. It never holds a secret or
    anything a person said, so it is safe to print and to log.
    """
