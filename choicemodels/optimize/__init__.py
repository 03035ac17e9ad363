"""Bounds, scaling, Newton steps and several starts. Nothing here knows a model."""
