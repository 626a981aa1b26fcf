"""A folder for a run's own files, which does not outlive the tool, even if that is killed."""
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def folder() -> Iterator[Path]:
    """If we are killed, a pipe that only we hold open closes, and a shell removes the folder."""
    with TemporaryDirectory(prefix="pmuprobe-") as name, subprocess.Popen(
            ["/bin/sh", "-c", 'read line || rm -rf "$0"', name], stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            start_new_session=True) as watcher:
        try:
            yield Path(name)
        finally:
            watcher.kill()
