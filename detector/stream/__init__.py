"""One loop from a source to a sink, and the worker inside it."""
