"""Counts and intermittent demand."""
