"""Lengths, fits and comparisons for any model under the contract."""
