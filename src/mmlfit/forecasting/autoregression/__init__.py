"""Long autoregressions on smoothed lags: fast models for long series with several seasons."""
