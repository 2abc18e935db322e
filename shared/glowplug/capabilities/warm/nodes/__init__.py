"""What each node needs, and what it has."""
