"""The CI gate: what a job expects of a log, and whether the log meets it."""
