"""The parts of the runtime and footprint experiments."""
