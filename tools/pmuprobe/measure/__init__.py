"""A user's own question: from events and assembly to boot options, and from the log to figures."""
