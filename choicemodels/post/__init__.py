"""Post-estimation, written once on the probabilities that every model gives."""
