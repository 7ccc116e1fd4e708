"""From records of text to a batch of valid sessions."""
