"""What `hmmlab compare` measures and draws. `measuring` makes rows; all else reads nothing but rows."""
