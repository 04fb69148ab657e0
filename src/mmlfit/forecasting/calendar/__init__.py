"""Holidays, days of the month, Easter, the length of a year and the local clock."""
