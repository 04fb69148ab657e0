"""Forecasts: the estimators, their predictive laws and the backtest. Each family is a folder."""
