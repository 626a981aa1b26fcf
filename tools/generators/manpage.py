"""Fills in the manual page's commands and options from their --help: manpage.py TEMPLATE PAGE"""
import os
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

from pmuprobe import cli, paths

OWN_GROUPS = ("positional arguments", "options")
OPTIONAL = re.compile(r" \[-(?:[^][]|\[[^][]*\])*\]")
ARGUMENT = re.compile(r"^  (\S.*?)(?:\n {3,}| {2,})(\S.*)", re.M)


def roff(text: str) -> str:
    """What stands between backquotes is bold."""
    escaped = " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-")
    return r"\&" + re.sub("`(.*?)`", r"\\fB\1\\fP", escaped)


def paragraphs(command: str) -> list[str]:
    """The usage, the description, each group of arguments, and the epilog. No line is wrapped."""
    with redirect_stdout(StringIO()) as text, suppress(SystemExit):
        cli.parse_arguments([command, "--help"])
    return text.getvalue().strip().split("\n\n")


def synopsis(command: str, usage: str) -> str:
    """Optional options are shown only as [OPTION]..., and not listed."""
    needed, left_out = OPTIONAL.subn("", usage.partition(f"pmuprobe {command}")[2])
    return roff(f"`pmuprobe {command}`{' [OPTION]...' * (left_out > 1)}{needed}")


def sections(helps: dict[str, list[str]]) -> Iterator[str]:
    """A group of options that several commands share is given once."""
    first_use: dict[str, str] = {}
    for command, (_, description, *groups, epilog) in helps.items():
        yield f".SS {command}"
        yield roff(f"{description[:1].upper()}{description[1:].rstrip('.')}.")
        if epilog != cli.EPILOG:
            yield roff(epilog)
        for title, _, arguments in (group.partition(":\n") for group in groups):
            listed = "\n".join(f".TP\n{roff(f'`{name}`')}\n{roff(meaning)}"
                               for name, meaning in ARGUMENT.findall(arguments)
                               if "--help" not in name)
            if listed and title not in OWN_GROUPS:
                first = first_use.setdefault(listed, command)
                yield from (".PP", roff(f"Options for {title}:"))
                listed = listed if first == command else roff(f"as for `{first}`.")
            yield from filter(None, [listed])


if __name__ == "__main__":
    template, page = map(Path, sys.argv[1:])
    os.environ.update(COLUMNS="10000", PYTHON_COLORS="0")
    helps = {command: paragraphs(command) for command in cli.command_names()}
    page.write_text(
        template.read_text().replace("@VERSION@", paths.version())
        .replace("@SYNOPSIS@", "\n.br\n".join(synopsis(name, helps[name][0]) for name in helps))
        .replace("@COMMANDS@", "\n".join(sections(helps))))
