"""Backends that hand the computing to other HMM libraries."""
