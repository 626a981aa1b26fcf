"""Which logs behave alike, and where the others differ. docs/comparing.md gives the rule."""
