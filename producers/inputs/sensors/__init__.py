"""Zeek's logs and Suricata's eve.json, read into the one flow schema.

A log's lines become a batch of `RECORD`s, still in the sensor's words. Those become an array of `CONNECTION`, which a
`Sensor` passes through its site and turns into sessions. Captures and NetFlow begin at that array.
"""
