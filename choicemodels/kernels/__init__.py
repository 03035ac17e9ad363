"""Likelihoods: arrays in; values and derivatives out."""
