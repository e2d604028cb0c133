"""Features of what a card, terminal or patient did before."""
