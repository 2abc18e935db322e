"""Who wants which images."""
