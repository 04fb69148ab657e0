"""What lies behind `Model`: likelihoods and divergences derived from a user's functions."""
