"""Spikes, dips, shifts and spells without sales: found, named and set aside."""
