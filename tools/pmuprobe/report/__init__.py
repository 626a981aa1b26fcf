"""One self-contained HTML page about one log or many."""
