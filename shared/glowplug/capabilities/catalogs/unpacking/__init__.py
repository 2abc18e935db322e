"""From an image to files and all.json in a store. It all streams, so memory does not grow with size."""
