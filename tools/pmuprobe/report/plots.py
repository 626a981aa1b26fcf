"""The report's plots. Each is an SVG image in a data URL, where no text can act as markup."""
import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter

from ..compare.profile import UNIFORM, core_types
from ..log.model import Record, Run
from ..text import printable
from ..view import ibs

SIZE_INCHES = (4.8, 3.3)
LONGEST_LABEL = 36
MOST_TICKS = 9
# Each log has a colour. None is red or green, which on this page mean a verdict.
COLOURS = ("#0072b2", "#e69f00", "#7b52ab", "#333333", "#56b4e9", "#8c6d31", "#1b8a94", "#a6a6a6")
KEY_COLOUR = "#5c6775"
# These tell apart the kinds of series that one log has, such as its types of core.
MARKERS = "osD^v<>p"
DASHES = ("-", "--", ":", "-.")
HATCHES = ("", "////", "....", "xxxx")
STYLE = {
    "svg.fonttype": "none", "svg.hashsalt": "pmuprobe", "text.parse_math": False, "font.size": 10,
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True,
    "axes.grid": True, "axes.grid.axis": "y", "grid.color": "#e4e7eb", "legend.frameon": False,
    "legend.fontsize": 9,
}

# The points of each series, by its log's place and its kind.
Series = dict[tuple[int, str], dict[int, float]]


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    url: str


def _compact(number: float, _position: object = None) -> str:
    for size, suffix in ((1 << 30, "Gi"), (1e9, "G"), (1 << 20, "Mi"), (1e6, "M"), (1 << 10, "Ki"),
                         (1e3, "k")):
        if number >= size and number % size == 0 and number / size < 1000:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"


def _typical(run: Run, records: list[Record]) -> Iterator[tuple[str, Record]]:
    """For each core type, its records with those of the most CPUs last, so that they prevail."""
    for name, mask in core_types(run).items():
        for record in sorted(records, key=lambda item: (item.cpu_mask & mask).bit_count()):
            if record.cpu_mask & mask:
                yield "" if name == UNIFORM else name, record


def _label(*parts: str) -> str:
    label = printable(", ".join(filter(None, parts)))
    return label if len(label) <= LONGEST_LABEL else f"...{label[-LONGEST_LABEL:]}"


def _kinds(series: Series) -> list[str]:
    return list(dict.fromkeys(kind for _, kind in series))


def _hatching(kind: int) -> dict[str, Any]:
    return {"hatch": HATCHES[kind % len(HATCHES)], "edgecolor": "white", "linewidth": 0}


def _stroke(kind: int) -> dict[str, Any]:
    return {"marker": MARKERS[kind % len(MARKERS)], "linestyle": DASHES[kind % len(DASHES)],
            "fillstyle": "none"}


def _bars(axes: Any, series: Series, key_colour: str) -> list[Any]:
    """Draws the bars, and returns a sample of each kind for the legend, as _curves() does."""
    powers = [low.bit_length() for points in series.values() for low in points]
    width = 0.8 / len(series)
    ticks = range(min(powers), max(powers) + 1, (max(powers) - min(powers)) // MOST_TICKS + 1)
    axes.set_xticks(ticks, [_compact(1 << power >> 1) for power in ticks])
    axes.set_xlim(min(powers) - 1, max(powers) + 1)
    # The scale is logarithmic, because the rare long tail is what matters.
    axes.set_yscale("log")
    axes.set_ylim(min(1, *(min(points.values()) for points in series.values())) / 2, 120)
    axes.yaxis.set_major_formatter(FuncFormatter(_compact))
    axes.yaxis.set_minor_formatter(NullFormatter())
    kinds = _kinds(series)
    for place, ((log, kind), points) in enumerate(series.items()):
        axes.bar([low.bit_length() - 0.4 + width * (place + 0.5) for low in points],
                 list(points.values()), width, color=COLOURS[log], **_hatching(kinds.index(kind)))
    return [Patch(facecolor=key_colour, **_hatching(kind)) for kind in range(len(kinds))]


def _curves(axes: Any, series: Series, key_colour: str) -> list[Any]:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(_compact))
    axes.xaxis.set_minor_formatter(NullFormatter())
    periods = sorted({period for points in series.values() for period in points})
    if len(periods) <= MOST_TICKS // 2:
        axes.set_xticks(periods)
    top = max(value for points in series.values() for value in points.values()) or 1
    axes.set_ylim(-0.04 * top, 1.08 * top)
    kinds = _kinds(series)
    for (log, kind), points in series.items():
        # Later logs have smaller markers, so that curves which coincide all stay visible.
        axes.plot(*zip(*sorted(points.items())), color=COLOURS[log],
                  markersize=max(9 - 2 * log, 3), **_stroke(kinds.index(kind)))
    return [Line2D([], [], color=key_colour, **_stroke(kind)) for kind in range(len(kinds))]


def _draw(paint: Callable[[Any, Series, str], list[Any]], series: Series, names: list[str],
          x_label: str, y_label: str) -> str:
    with matplotlib.rc_context(STYLE):
        figure = Figure(SIZE_INCHES, layout="constrained")
        axes = figure.add_subplot(xlabel=printable(x_label), ylabel=y_label)
        samples = paint(axes, series, KEY_COLOUR if len(names) > 1 else COLOURS[0])
        entries = [(_label(names[log]), Patch(color=COLOURS[log]))
                   for log in dict.fromkeys(log for log, _ in series)]
        entries = [entry for entry in [*entries, *zip(_kinds(series), samples)] if entry[0]]
        if entries:
            labels, handles = zip(*entries)
            legend = axes.legend(handles, ["label"] * len(labels), loc="lower left",
                                 bbox_to_anchor=(0, 1), borderaxespad=0.2, handlelength=2.6,
                                 ncol=2 if max(map(len, labels)) < LONGEST_LABEL * 0.7 else 1)
            # Labels are set afterwards, because matplotlib drops one that starts with an
            # underscore.
            for text, label in zip(legend.get_texts(), labels):
                text.set_text(label)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _histograms(runs: list[Run], check: str) -> Series:
    return {(log, _label(core_type)): {low: 100 * count / sum(bins.values())
                                       for low, count in bins.items()}
            for log, run in enumerate(runs)
            for core_type, record in _typical(run, run.select("histogram", check))
            if (bins := record.bins)}


def _delivery(runs: list[Run]) -> Series:
    series: Series = {}
    for log, run in enumerate(runs):
        records = run.data("pmi_shortest_period") + run.data("pmi_every_n", delivery="nmi")
        for core_type, record in _typical(run, records):
            period, expected = record.number("period") or 0, record.number("expected") or 0
            for term in ("delivered", "merged"):
                if period > 0 and expected > 0 and (count := record.number(term)) is not None:
                    points = series.setdefault((log, _label(core_type, term)), {})
                    points[period] = 100 * count / expected
    return series


def _sweep(runs: list[Run]) -> Series:
    """Takes the rows with each run's most active CPUs. Busy and control rows share one curve."""
    series: Series = {}
    for log, run in enumerate(runs):
        rows = ibs.sweep_rows(run)
        most = max((row.number("active_cpus") or 0 for row in rows), default=0)
        for row in rows:
            period = row.number("period") or 0
            if period > 0 and row.number("active_cpus") == most:
                sleeping = row.text("source") == "ibs" and row.text("idle") != "busy"
                idle = "asleep" if len(runs) > 1 else ibs.IDLE_NAMES.get(row.text("idle"), "idle")
                points = series.setdefault((log, f"IBS, {idle}" if sleeping else "controls"), {})
                points[period] = points.get(period, 0) + ibs.unknown_on_all_cpus(row)
    return series


def _has_figures(run: Run) -> bool:
    return bool(_histograms([run], "pmi_skid") or _histograms([run], "pmi_latency")
                or _delivery([run]) or _sweep([run]))


def plots(named_runs: list[tuple[str, Run]]) -> list[Plot]:
    measured = [(name, run) for name, run in named_runs if _has_figures(run)]
    names = [name for name, _ in measured[:len(COLOURS)]]
    runs = [run for _, run in measured[:len(COLOURS)]]
    left_out = f" The first {len(runs)} of {len(measured)} logs are drawn." * (
        len(runs) < len(measured))
    bins = "A bar holds the PMIs from its label up to twice that."
    cycles = "cycles" + " (modelled where emulated)" * any(run.emulated for run in runs)
    wanted = [
        ("Skid", f"How far the work ran on after the overflow. {bins}", _bars,
         _histograms(runs, "pmi_skid"), "instructions", "% of PMIs"),
        ("Latency", f"From the overflow to the handler. {bins}", _bars,
         _histograms(runs, "pmi_latency"), cycles, "% of PMIs"),
        ("PMIs against period", "A period that ends while an earlier PMI is on its way is merged, "
         "which is no fault. The shortest periods have no figure for that.", _curves,
         _delivery(runs), "period in instructions", "% of periods"),
        ("IBS sweep", "NMIs that no source claimed, scaled from a typical CPU to all. The controls "
         "are busy CPUs and core counters.", _curves,
         _sweep(runs), "sampling period", "unknown NMIs"),
    ]
    return [Plot(title, caption + left_out, _draw(paint, series, names, x_label, y_label))
            for title, caption, paint, series, x_label, y_label in wanted if series]
