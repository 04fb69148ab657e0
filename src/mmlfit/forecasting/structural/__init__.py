"""Structural models: a level, a slope, a season and passing swings, each with its own noise."""
