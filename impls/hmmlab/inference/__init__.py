"""Evaluation and decoding as users call them: check the input, ask a backend, shape the answer."""
