"""Linux's complaints about the PMU, and what each one means."""
import re
from dataclasses import dataclass

from .. import knowledge

LONGEST_QUOTE = 120


@dataclass(frozen=True)
class Message:
    quote: str
    meaning: str
    count: int
    name: str = ""


def find_messages(lines: list[str]) -> list[Message]:
    messages = []
    for name, entry in knowledge.load("linux").items():
        matches = [match for match in map(re.compile(entry["pattern"]).search, lines) if match]
        if matches:
            quote = matches[0].string[matches[0].start():][:LONGEST_QUOTE]
            messages.append(Message(quote, entry["meaning"], len(matches), name))
    return messages
