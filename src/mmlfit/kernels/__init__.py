"""Compiled recursions that several applications share."""
