"""Data in pieces: in memory, streamed from files, or held by Dask workers, behind one interface."""
