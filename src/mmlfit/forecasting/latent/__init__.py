"""Finding and sampling the posterior of a few coordinates whose prior is standard normal."""
