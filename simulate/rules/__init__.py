"""Learning rules, each one update function that every executor uses."""
