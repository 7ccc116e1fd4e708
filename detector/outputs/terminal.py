"""Showing text from a network's traffic in a terminal."""


def printable(value: object) -> str:
    r"""Control characters are escaped, so that a session's text cannot steer the terminal.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return text if (text := str(value)).isprintable() else repr(text)[1:-1]
