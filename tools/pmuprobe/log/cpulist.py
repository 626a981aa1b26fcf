"""Lists of CPUs such as 0-3,8. They are held as bit masks, which keeps 1,024 CPUs cheap."""
import re
from functools import lru_cache

_RANGE = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")


@lru_cache(maxsize=1024)
def parse(text: str) -> int:
    """Returns the mask of a list. Garbled parts add nothing."""
    mask = 0
    for part in text.split(","):
        if match := _RANGE.fullmatch(part):
            first, last = int(match[1]), int(match[2] or match[1])
            if first <= last:
                mask |= (2 << last) - (1 << first)
    return mask


def members(mask: int) -> tuple[int, ...]:
    return tuple(cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1)


def spell(mask: int) -> str:
    runs = [match.span() for match in re.finditer("1+", f"{mask:b}"[::-1])]
    return ",".join(f"{first}-{end - 1}" if end - first > 1 else str(first) for first, end in runs)


def phrase(mask: int) -> str:
    return f"CPU{'s' if mask.bit_count() > 1 else ''} {spell(mask)}"
