"""Exit statuses, and the error that a user can act on."""
from collections.abc import Iterable

EXIT_PASSED = 0
EXIT_FAILED = 1
EXIT_NO_VERDICT = 2


class UserError(Exception):
    """The message is printed with no traceback, and the exit status is EXIT_NO_VERDICT."""


class Failure(UserError):
    """The machine failed in a way that also ended the run, so the exit status is EXIT_FAILED."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A clause to append to an error about a misspelt name, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(word.lower(), list(choices), n=1)
    return f" (did you mean {close[0]}?)" if close else ""
