"""The parts of the agreement experiment: the peers' known defects, and the results page."""
