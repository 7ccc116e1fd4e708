"""Sending sessions from files or a sensor's topic into Kafka."""
