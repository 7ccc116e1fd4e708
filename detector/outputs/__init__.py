"""The files that a run leaves: writing them exactly once, archiving them, and searching them."""
