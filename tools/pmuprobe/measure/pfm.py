"""The vendors' names of events, through libpfm4."""
import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import UserError, did_you_mean

LIBRARY = "libpfm.so.4"
PFM_PLM0, PFM_PLM3 = 1, 8
PFM_OS_NONE = 0
PFM_ERR_NOTFOUND, PFM_ERR_UMASK, PFM_ERR_ATTR = -4, -6, -8
PFM_ATTR_UMASK = 1
# libpfm4 has fewer tables than this, and fewer registers for one event.
MOST_TABLES = 2048
MOST_CODES = 8


class _TableInfo(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("description", ctypes.c_char_p),
                ("size", ctypes.c_size_t), ("pmu", ctypes.c_int), ("type", ctypes.c_int),
                ("events", ctypes.c_int), ("first_event", ctypes.c_int),
                ("sizes", ctypes.c_int * 3), ("present", ctypes.c_uint, 1)]


class _Info(ctypes.Structure):
    """The common start of pfm_event_info_t and pfm_event_attr_info_t, and their common size."""

    _fields_ = [("name", ctypes.c_char_p), ("description", ctypes.c_char_p),
                ("equivalent", ctypes.c_char_p), ("size", ctypes.c_size_t),
                ("code", ctypes.c_uint64), ("type", ctypes.c_int), ("rest", ctypes.c_int * 5)]


class Table:
    def __init__(self, library: ctypes.CDLL, info: _TableInfo) -> None:
        self._library = library
        self._first_event = info.first_event
        self.name: str = info.name.decode()

    def _events(self) -> dict[str, int]:
        events = {}
        index = self._first_event
        while not self._library.pfm_get_event_info(index, PFM_OS_NONE,
                                                   ctypes.byref(info := _Info())):
            events[info.name.decode().lower()] = index
            index = self._library.pfm_get_event_next(index)
        return events

    def _unit_masks(self, event: int) -> list[str]:
        attributes: list[_Info] = []
        while not self._library.pfm_get_event_attr_info(event, len(attributes), PFM_OS_NONE,
                                                        ctypes.byref(info := _Info())):
            attributes.append(info)
        return [info.name.decode().lower() for info in attributes if info.type == PFM_ATTR_UMASK]

    def _complaint(self, name: str, status: int) -> str:
        events = self._events()
        stem = name.lower().rpartition("::")[2].replace(".", ":").partition(":")[0]
        if status == PFM_ERR_NOTFOUND:
            return f"unknown event{did_you_mean(stem, events)}"
        problem: str = self._library.pfm_strerror(status).decode()
        masks = self._unit_masks(events[stem]) if stem in events else []
        if status in (PFM_ERR_UMASK, PFM_ERR_ATTR) and masks:
            return f"{problem}; its unit masks are {', '.join(masks)}"
        return problem

    def encode(self, name: str, ring: int) -> int:
        """The event select. It counts in `ring` unless the name has :u or :k."""
        codes = (ctypes.c_uint64 * MOST_CODES)()
        count = ctypes.c_int(MOST_CODES)
        # A table that was used before stays active, so the name says which one is meant.
        qualified = f"{self.name}::{name.removeprefix(self.name + '::')}"
        status = self._library.pfm_get_event_encoding(
            qualified.encode(), PFM_PLM3 if ring else PFM_PLM0, None, None,
            ctypes.byref(ctypes.pointer(codes)), ctypes.byref(count))
        if status:
            raise UserError(f"-e {name}: {self._complaint(name, status)} "
                            f"(libpfm4's table {self.name})")
        if count.value > 1:
            raise UserError(f"-e {name}: this event needs a second register (offcore response, "
                            "front end or load latency), which measure does not program")
        return int(codes[0])


@contextmanager
def table(name: str) -> Iterator[Table | None]:
    """The table of exactly that name, or None if this libpfm4 has none."""
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise UserError(f"the vendors' event names need {LIBRARY}, which `make deps` installs; "
                        "generic and raw events work without it") from error
    library.pfm_strerror.restype = ctypes.c_char_p
    for variable in ("LIBPFM_ENCODE_INACTIVE", "LIBPFM_DISABLED_PMUS"):
        os.environ.pop(variable, None)
    os.environ["LIBPFM_FORCE_PMU"] = name
    library.pfm_initialize()
    try:
        infos = (info for number in range(MOST_TABLES)
                 if not library.pfm_get_pmu_info(number, ctypes.byref(info := _TableInfo())))
        # libpfm4 takes the first table whose name starts with `name`, and is silent if none does.
        yield next((Table(library, info) for info in infos
                    if info.present and info.name.decode() == name), None)
    finally:
        library.pfm_terminate()
