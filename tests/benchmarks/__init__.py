"""Time choicemodels against other packages: ``python -m tests.benchmarks --help``."""
