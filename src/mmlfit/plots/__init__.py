"""Drawing from plain arrays."""
