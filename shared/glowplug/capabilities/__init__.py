"""One folder for each capability. They never import one another."""
