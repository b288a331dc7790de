"""Models and data: validated and immutable."""
