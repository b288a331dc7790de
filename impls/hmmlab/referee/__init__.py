"""Judging backends: verdicts, the catalogue of cases, timing and the report."""
