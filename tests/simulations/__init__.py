"""Seeded simulations of size and coverage."""
