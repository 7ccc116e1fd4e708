"""Wiring the parts into a running service, over files or Kafka."""
