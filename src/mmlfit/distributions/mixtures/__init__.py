"""Mixtures of normal distributions, of the values or of their logarithms."""
