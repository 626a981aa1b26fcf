"""Finds a warning, BUG or oops among Linux's messages."""
import re

_PREFIX = re.compile(r"^(\[[ 0-9.]+\]\s?)?(\[ *[TC][0-9]+\] )?")
# A report begins its line. Notices such as "RETBleed: WARNING: ..." have these words further on. A
# bare panic is not a report, since a machine with too little memory ends in one too.
_REPORT = re.compile(
    r"WARNING: |(watchdog: )?BUG: |kernel BUG at |Oops: |UBSAN: |general protection fault"
    r"|invalid opcode: |divide error: |INFO: task .* blocked for "
    r"|rcu: INFO: .* stall")
_PLACE = re.compile(r"RIP: ")
_IN_KVM = re.compile(r"/kvm/|\[kvm(_intel|_amd)?\]")


def _reports(messages: str) -> list[tuple[str, str]]:
    """Returns the first line of each report, with the line that says where the CPU was."""
    reports: list[tuple[str, str]] = []
    for line in (_PREFIX.sub("", line).strip() for line in messages.splitlines()):
        if _REPORT.match(line):
            reports.append((line, ""))
        elif reports and not reports[-1][1] and _PLACE.match(line):
            reports[-1] = (reports[-1][0], line)
    return reports


def while_booting(messages: str) -> str | None:
    """Only a report from KVM's own code counts: the rest of Linux may warn of the emulated PC."""
    return next((first for first, place in _reports(messages) if _IN_KVM.search(first + place)),
                None)


def after_booting(messages: str) -> str | None:
    return next((first for first, _ in _reports(messages)), None)
