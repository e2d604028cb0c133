"""Drift, request statistics and Prometheus metrics."""
