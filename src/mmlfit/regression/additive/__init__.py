"""Additive models: a shrunk effect for each column, with the pairs and rules that pay."""
