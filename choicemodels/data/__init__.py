"""Frozen, checked arrays, and their layout for kernels."""
