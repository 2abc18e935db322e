"""One module for each kind of registry login. Each names its TokenProvider class `PROVIDER`."""
