"""Tagging words with a hidden Markov model."""
