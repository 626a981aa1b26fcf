"""Files that the tool writes."""
import os
from collections.abc import Iterable

from .errors import UserError


def refuse_to_overwrite(flag: str, output: str | None, inputs: Iterable[str | None]) -> None:
    """A slip on the command line must not destroy a file that was given to be read."""
    if output and os.path.isfile(output):
        for name in inputs:
            if name and os.path.exists(name) and os.path.samefile(name, output):
                raise UserError(f"{flag} {output} would overwrite {name}, which is an input")
