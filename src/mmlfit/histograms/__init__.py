"""Histograms with bins of any width, chosen by length."""
