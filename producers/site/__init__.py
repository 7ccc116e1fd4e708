"""What one sensor has seen of its site, and what the detections make of it."""
