"""Codes that cut a sequence into independent segments: change points and histogram bins alike.

`moments` summarises stretches of a `Track`, and `segments` weighs them under one of the `priors`.
On those, `paths` finds the best cuts, `windows` asks where each one could lie, and `recursion`
sums over those places. `search` and `ranking` put them to work for the applications.
"""
