"""Taking a model from one installation to another, as JSON and plain arrays."""
