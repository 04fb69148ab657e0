"""The segment types: what may change at a cut."""
