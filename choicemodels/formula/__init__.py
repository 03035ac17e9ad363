"""Frames and formulas in, checked samples out. The only package that imports patsy."""
