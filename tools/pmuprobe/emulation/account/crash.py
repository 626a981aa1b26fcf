"""Exceptions that matter: those of register accesses, and the one that began a triple fault."""
from ...decode.layout import VENDORS
from . import access
from .journal import Flag, Interruption, Kind, Record
from .suspicions import Seen, Suspicions

EXCEPTIONS = dict(enumerate("DE DB NMI BP OF BR UD NM DF 9 TS NP SS GP PF 15 MF AC MC XM VE CP"
                            .split()))
WITH_SELECTOR = ("TS", "NP", "SS", "GP")
# After this many instructions, a handler is taken to have left by another way than IRET.
LONGEST_HANDLER = 100_000


def vector_words(entry: Record) -> str:
    return "an NMI" if entry.values[0] == Interruption.NMI else f"vector {entry.number:#x}"


def exception_words(entry: Record) -> str:
    kind, error_code, _, address = entry.values
    name = EXCEPTIONS.get(entry.number, entry.number)
    if kind != Interruption.EXCEPTION:
        return f"INT {entry.number:#x}" if kind == Interruption.SOFTWARE else vector_words(entry)
    if name == "PF":
        return f"#PF (address {address:#x}, error code {error_code:#x})"
    if name in WITH_SELECTOR and error_code:
        return f"#{name} (error code {error_code:#x})"
    return f"#{name}"


def _why_refused(refused: Record) -> str:
    msr, known = access.msr_of(refused), access.named(refused)
    if known and known.vendor not in ("any", refused.vendor):
        return "other-vendors-register"
    if msr is None:
        return "rdpmc-forbidden" if refused.has(Flag.MODELLED) else "no-such-register"
    if msr == access.APIC_BASE:
        return "apic-base-refused"
    if msr in access.X2APIC_MSRS and not refused.has(Flag.X2APIC):
        return "not-in-x2apic-mode"
    if refused.values[2]:
        return "reserved-bit"
    return ("access-refused" if refused.has(Flag.MODELLED) or msr in access.X2APIC_MSRS
            else "no-such-register")


class CrashWatch:
    def __init__(self, suspicions: Suspicions) -> None:
        self._suspicions = suspicions
        self._refused: Record | None = None  # the latest access that raised #GP
        self._latest: Record | None = None  # the latest entry, unless an IRET has followed
        # The exception that has not been returned from, or the first of several.
        self._first: Record | None = None
        self._cause: Record | None = None  # This access raised `_first`.

    def follow(self, record: Record) -> None:
        if record.kind == Kind.MSR and record.has(Flag.FAILED):
            self._refused = record
            # A kernel may probe for a register. But if it never counts, it has missed a refused
            # write.
            telling = record.has(Flag.WRITE) and _why_refused(record) in (
                "other-vendors-register", "reserved-bit")
            self._suspect_access(record, Seen.COUNTING if telling else Seen.ALWAYS)
        elif record.kind == Kind.IRET:
            self._first = self._latest = self._cause = None
        elif record.kind == Kind.ENTRY:
            self._enter(record)

    def _enter(self, entry: Record) -> None:
        if self._latest and entry.instructions - self._latest.instructions > LONGEST_HANDLER:
            self._first = self._cause = None
        if not self._first and (entry.values[0] == Interruption.EXCEPTION
                                or entry.has(Flag.FAILED)):
            self._first, self._cause = entry, self._refused
        self._latest, self._refused = entry, None

    def _suspect_access(self, refused: Record, excuse: Seen) -> None:
        known = access.named(refused)
        self._suspicions.add(_why_refused(refused), excuse, refused.rip,
                             access=access.words(refused), bits=access.refused_bits(refused),
                             vendor=VENDORS[refused.vendor],
                             owner=VENDORS.get(known.vendor) if known else None)

    def finish(self, triple_fault: bool, failed: bool) -> Record | None:
        """Returns the first exception of a triple fault."""
        if self._cause and failed:
            self._suspect_access(self._cause, Seen.NEVER if triple_fault else Seen.COUNTING)
        first, latest = self._first or self._latest, self._latest
        if not triple_fault or not first or not latest:
            return None
        if not self._cause:
            is_exception = first.values[0] == Interruption.EXCEPTION
            name = ("no-gate" if latest.has(Flag.FAILED) and not is_exception else
                    "unhandled-exception" if first.has(Flag.FAILED) else
                    "unusable-gate" if first is latest else "handler-faulted")
            self._suspicions.add(name, Seen.NEVER, first.rip, exception=exception_words(first),
                                 vector=first.number, last=exception_words(latest))
        return first
