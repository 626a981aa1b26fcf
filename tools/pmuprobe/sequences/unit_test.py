"""Writes steps as a test for kvm-unit-tests, with the model's requirements of a healthy CPU."""
import re
from itertools import accumulate
from pathlib import Path
from string import Template

from ..errors import UserError
from .results import Replayed
from .steps import Step

UNSUPPORTED = ("cpu", "init", "pause", "migrate", "lbr", "pebs")
LOOP_INSTRUCTIONS = 10
COUNTER_MASK = (1 << 48) - 1
# A count may be off by this much for each step, since the test has other code between its steps
# than our kernel has.
FEWER_EVENTS, MORE_EVENTS = 32, 1000
LVTPC = {"nmi": "APIC_DM_NMI", "fixed": "VECTOR_PMI", "masked": "APIC_LVT_MASKED | APIC_DM_NMI"}
CONTROLS = ("global_ctrl", "perfevtsel", "fixed_ctr_ctrl")

# A helper goes into the test only if a step uses it.
HELPERS = {
    "leave_cpu": "static u64 leave_cpu(u64 unused)\n{\n\treturn cpuid(0).a;\n}",
    "read_pmc": "static u64 read_pmc(u64 index)\n{\n\tu32 low, high;\n\n"
                '\tasm volatile("lfence; rdpmc" : "=a"(low), "=d"(high) : "c"(index));\n'
                "\treturn (u64)high << 32 | low;\n}",
    **{f"forced_{name}": f'static u64 forced_{name}(u64 unused)\n{{\n'
                         f'\tasm volatile(KVM_FEP "{code}");\n\treturn 0;\n}}'
       for name, code in (("nop", "nop"), ("branch", "jmp 1f; 1:"))},
    "in_ring3": "#define in_ring3(function, argument, faulted) \\\n"
                "\trun_in_user((usermode_func)function, GP_VECTOR, argument, 0, 0, 0, faulted)",
    "halt_for": "static volatile bool woken;\n\nstatic void on_timer(isr_regs_t *regs)\n{\n"
                "\twoken = true;\n\teoi();\n}\n\nstatic void halt_for(u32 microseconds)\n{\n"
                "\thandle_irq(VECTOR_PMI + 1, on_timer);\n\tcli();\n\twoken = false;\n"
                "\tapic_write(APIC_TDCR, APIC_TDR_DIV_1);\n"
                "\tapic_write(APIC_LVTT, VECTOR_PMI + 1);\n"
                "\tapic_write(APIC_TMICT, microseconds * 1000);\n"
                "\twhile (!woken) {\n\t\tsafe_halt();\n\t\tcli();\n\t}\n\tsti();\n}"}


def check_fit(steps: list[Step], name: str) -> None:
    for step in steps:
        if step.kind in UNSUPPORTED or (step.msr and step.msr.kind == "pebs_enable"):
            raise UserError(f"{name}, line {step.line}: a test for kvm-unit-tests cannot have "
                            f"`{step}`")


def _written(step: Step) -> int:
    value = int(step.words[2], 0)
    return value & COUNTER_MASK if value < 0 else value


def tight_wraps(steps: list[Step]) -> list[Step]:
    """The writes whose counter wraps so near a step's end that compiled code may move the wrap."""
    tight = []
    for at, step in enumerate(steps):
        if step.kind != "wrmsr" or not step.msr or step.msr.kind != "counter":
            continue
        to_wrap = -_written(step) & (0xFFFF_FFFF if step.msr.is_narrow else COUNTER_MASK)
        ends = accumulate((int(later.words[1]) for later in steps[at:] if later.kind == "run"),
                          initial=0)
        if to_wrap and any(abs(to_wrap - end) <= MORE_EVENTS for end in ends):
            tight.append(step)
    return tight


def _call(step: Step, number: int, function: str, argument: object = 0) -> str:
    if step.words[-1] == "ring3":
        return f"in_ring3({function}, {argument}, &faulted[{number}])"
    return f"{function}({argument})"


def _statement(step: Step, number: int) -> str:
    match step.words:
        case ("wrmsr", msr, _):
            return f"faulted[{number}] = wrmsr_safe({msr}, {_written(step):#x}ull)"
        case ("rdmsr", msr):
            return f"faulted[{number}] = rdmsr_safe({msr}, &value[{number}])"
        case ("rdpmc", index, "ring0"):
            return f"faulted[{number}] = rdpmc_safe({index}, &value[{number}])"
        case ("rdpmc", index, _):
            return f"value[{number}] = {_call(step, number, 'read_pmc', index)}"
        case ("lvtpc", "read"):
            return f"value[{number}] = apic_read(APIC_LVTPC)"
        case ("lvtpc", mode):
            return f"apic_write(APIC_LVTPC, {LVTPC[mode]})"
        case ("run", length, _):
            return _call(step, number, "run", max(int(length), LOOP_INSTRUCTIONS))
        case ("forced", what, _):
            return _call(step, number, f"forced_{what}")
        case ("pce", state):
            return f"write_cr4(read_cr4() {'| ' if state == 'on' else '& ~'}X86_CR4_PCE)"
        case ("handler", length):
            return f"handler_work = {length}"
        case ("halt", microseconds):
            return f"halt_for({microseconds})"
    return _call(step, number, "leave_cpu")


def _reports(row: Replayed, number: int, written: set[int]) -> list[str]:
    step, value, required = row.step, f"value[{number}]", row.record.text("required")
    if required == "any":
        return []
    if required in ("fault", "done"):
        must = required == "fault"
        return [f'report({"!" * (not must)}faulted[{number}], "{step} '
                f'{"raises" if must else "raises no"} #GP");']
    if row.bits:
        holds = f"({value} & {row.bits[1]:#x}ull) == {row.bits[0]:#x}ull"
        wanted = f"{row.bits[0]:#x} in bits {row.bits[1]:#x}"
    else:
        least, most = row.bounds or (0, COUNTER_MASK)
        if least != most or least not in written:
            least, most = least - FEWER_EVENTS * number, most + MORE_EVENTS * number
        least, most = least & COUNTER_MASK, most & COUNTER_MASK
        holds = f"counts({value}, {least:#x}ull, {most:#x}ull)"
        wanted = f"{least:#x} to {most:#x}"
    return [f'report(!faulted[{number}] && {holds},\n\t       "{step} reads %#lx, and must read '
            f'{wanted}", {value});']


def source(rows: list[Replayed], name: str) -> str:
    steps = [row.step for row in rows]
    writes = [step for step in steps if step.kind == "wrmsr" and step.msr]
    written = {0, *map(_written, writes)}
    controls = {step.words[1] for step in writes if step.msr and step.msr.kind in CONTROLS}
    body = "\n".join(
        f"\t{_statement(step, number)};" + (f" /* {step.msr.name} */" if step.msr else "")
        for number, step in enumerate(steps, 1))
    if any(step.kind == "forced" for step in steps):
        body = ('\tif (!is_fep_available) {\n\t\treport_skip("needs kvm.force_emulation_prefix=1");'
                f"\n\t\treturn report_summary();\n\t}}\n{body}")
    return Template(Path(__file__).with_name("unit_test.c.in").read_text()).substitute(
        name=re.sub(r"[^\w-]", "_", Path(name).stem, flags=re.ASCII),
        helpers="".join(f"{text}\n\n" for key, text in HELPERS.items() if key in body),
        size=len(steps) + 1, steps=body,
        stop="\n".join(f"\twrmsr_safe({msr}, 0);" for msr in sorted(controls)),
        reports="\n".join(f"\t{report}" for number, row in enumerate(rows, 1)
                          for report in _reports(row, number, written)),
        least=sum(row.record.number("pmis_due") or 0 for row in rows),
        most=sum(row.record.number("pmis_allowed") or 0 for row in rows))
