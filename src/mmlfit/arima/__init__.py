"""Forecasting: the ARIMA candidates, their search and the estimator."""
