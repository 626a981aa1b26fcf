"""Files that the tool writes."""
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import UserError


def check_output(flag: str, output: str | None, inputs: Iterable[str | None]) -> None:
    """A slip on the command line must not destroy an input, nor leave a file called `-`."""
    if output in ("", "-"):
        raise UserError(f"{flag} needs the name of a file, not {output!r}")
    if output and os.path.isfile(output):
        for name in inputs:
            if name and os.path.exists(name) and os.path.samefile(name, output):
                raise UserError(f"{flag} {output} would overwrite {name}, which is an input")


@contextmanager
def writing(path: str | Path | None) -> Iterator[None]:
    """Names the file in an error that would not, such as a full disk."""
    try:
        yield
    except OSError as error:
        if path is None or error.filename or isinstance(error, BrokenPipeError):
            raise
        raise UserError(f"cannot write {path}: {error.strerror}") from error


def write(path: str | Path, data: bytes) -> None:
    with writing(path):
        Path(path).write_bytes(data)
