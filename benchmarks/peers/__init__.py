"""Other pipelines to time beside ours. Each prints its `per_second` as JSON."""

import sys
from pathlib import Path

QUIX = Path(sys.prefix, "quix")
"""`make bench` installs Quix Streams apart, since it pins older versions of our own dependencies."""
