"""The search for the best optimum, behind `hl.fit`. docs/learning.md describes it."""
