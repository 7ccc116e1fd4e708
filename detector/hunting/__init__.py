"""Running the detections over stored logs, with no model, and ranking what they find."""
