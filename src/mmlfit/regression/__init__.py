"""Regressions and classifiers: the design, likelihoods, priors and fitting that all share."""
