"""Figures of a histogram. Each is the lower bound of the bin that holds it."""

QUANTILES = {"median": 0.5, "p90": 0.9, "p99": 0.99}


def bin_of(value: int) -> int:
    return 1 << value.bit_length() >> 1


def quantile(bins: dict[int, int], share: float) -> int:
    """`bins` is sorted and has no empty bin, as Record.bins gives it."""
    wanted = share * sum(bins.values())
    seen = 0
    for low, count in bins.items():
        seen += count
        if seen >= wanted:
            return low
    return max(bins)


def summarise(bins: dict[int, int]) -> dict[str, int]:
    if not bins:
        return {"samples": 0}
    return {"samples": sum(bins.values()),
            **{name: quantile(bins, share) for name, share in QUANTILES.items()}}


def bin_range(low: int, largest: int | None = None) -> str:
    """Spells the values that a bin may hold. `largest` is the histogram's maximum, if known."""
    high = 2 * low - 1 if largest is None else min(2 * low - 1, largest)
    return f"{low:,}" if high <= low else f"{low:,}-{high:,}"
