"""Splits, metrics, calibration and decision rules. NumPy only, so the API process can use them."""
