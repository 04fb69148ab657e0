"""Gaussian ARMA processes: exact likelihood and exact divergence, in time linear in n."""
