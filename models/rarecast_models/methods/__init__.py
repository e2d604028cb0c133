"""One builder per catalogue entry."""
