"""Covariance, the delta method, tests and resampling."""
