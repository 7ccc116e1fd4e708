"""Zeek's conn log and Suricata's eve.json, read into the one flow schema.

A log's lines become a batch of `RECORD`s, still in the sensor's words, and `Flows` turns those into sessions.
"""
