"""What `fit` and `compare` return."""
