"""What an operator does from the shell: install, inspect, pause, sync and uninstall."""
