"""Theories of risky choice, apart from any data: utility curves and the value of a gamble."""
