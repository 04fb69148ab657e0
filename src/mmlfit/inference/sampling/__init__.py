"""Weighted points for the prior times ``exp(-energy)``, in standard normal coordinates.

The energy is the negative log-likelihood (for the posterior) or a divergence (for a ball).
"""
