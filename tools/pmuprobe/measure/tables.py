"""Chooses libpfm4's table of events for a CPU. Left alone, libpfm4 would take the host's."""
from dataclasses import dataclass

from ..launch import host

INTEL_CORE_FAMILY = 6
INTEL_MODELS = {
    "core": (0x0F, 0x17, 0x1D), "atom": (0x1C, 0x26, 0x27, 0x35, 0x36),
    "nhm": (0x1A, 0x1E, 0x1F), "nhm_ex": (0x2E,), "wsm": (0x25,), "wsm_dp": (0x2C, 0x2F),
    "snb": (0x2A,), "snb_ep": (0x2D,), "ivb": (0x3A,), "ivb_ep": (0x3E,),
    "hsw": (0x3C, 0x45, 0x46), "hsw_ep": (0x3F,), "bdw": (0x3D, 0x47), "bdw_ep": (0x4F, 0x56),
    "skl": (0x4E, 0x5E, 0x8E, 0x9E, 0xA5, 0xA6), "skx": (0x55,),
    "icl": (0x6C, 0x7D, 0x7E, 0x8C, 0x8D, 0x9D, 0xA7), "icx": (0x6A,), "spr": (0x8F, 0xCF),
    "slm": (0x37, 0x4C, 0x4D), "glm": (0x5C, 0x5F), "tmt": (0x86, 0x96),
    "knl": (0x57,), "knm": (0x85,),
}
FIRST_CASCADE_LAKE_STEPPING = 5
# For each family, tables with the first model that each serves.
AMD_MODELS = {
    0x10: {0: "fam10h_barcelona", 4: "fam10h_shanghai", 8: "fam10h_istanbul"},
    0x11: {0: "fam11h_turion"}, 0x12: {0: "fam12h_llano"}, 0x14: {0: "fam14h_bobcat"},
    0x15: {0: "fam15h_interlagos"}, 0x16: {0: "fam16h"},
    0x17: {0: "fam17h_zen1", 0x30: "fam17h_zen2"},
    0x19: {0: "fam19h_zen3", 0x10: "fam19h_zen4", 0x20: "fam19h_zen3", 0x60: "fam19h_zen4"},
    0x1A: {0: "fam1ah_zen5"},
}


@dataclass(frozen=True)
class Model:
    vendor: str
    family: int
    model: int
    stepping: int

    def __str__(self) -> str:
        return f"{self.vendor.strip()} family {self.family:#x} model {self.model:#x}"

    @property
    def table(self) -> str | None:
        if self.vendor == "AuthenticAMD" and self.family in AMD_MODELS:
            tables = AMD_MODELS[self.family]
            return "amd64_" + tables[max(first for first in tables if first <= self.model)]
        if self.vendor != "GenuineIntel" or self.family != INTEL_CORE_FAMILY:
            return None
        table = next((name for name, models in INTEL_MODELS.items() if self.model in models), None)
        return "clx" if table == "skx" and self.stepping >= FIRST_CASCADE_LAKE_STEPPING else table


def host_model() -> Model:
    facts = host.parse_cpuinfo((host.ROOT / "proc/cpuinfo").read_text())
    numbers = (facts.get(key, "") for key in ("cpu family", "model", "stepping"))
    return Model(facts.get("vendor_id", "unknown"),
                 *(int(number) if number.isdigit() else 0 for number in numbers))
