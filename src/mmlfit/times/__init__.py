"""Steps, seasons, clocks and zones."""
