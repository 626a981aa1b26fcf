"""Explains the value of a PMU register. registers.toml has the bits, and the modules the traps."""
