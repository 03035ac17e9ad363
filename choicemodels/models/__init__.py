"""The models. Each file says only what is particular to its model."""
