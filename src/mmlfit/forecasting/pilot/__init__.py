"""A rough, robust and quick model, by which shocks and the calendar are found."""
