"""Regressions and classifiers: the rows, design, likelihoods and priors that all share."""
