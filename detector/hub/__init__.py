"""The one process that hears from all workers and people: it keeps labels and incidents, and retrains."""
