"""Reading, typing, profiling and encoding tables."""
