"""What the models `Steps` and `Bins` share."""
