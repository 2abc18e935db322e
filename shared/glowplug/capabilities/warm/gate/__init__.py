"""The startup taint that holds a new node until it is warm."""
