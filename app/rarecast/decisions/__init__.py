"""The decision log: what was answered, how it turned out, and what follows from that."""
