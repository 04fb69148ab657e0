"""The ARIMA family: its candidates, their search and their lengths. Start at `family`."""
