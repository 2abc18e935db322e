"""Pins: finished pods, which keep a kubelet from collecting their images."""
