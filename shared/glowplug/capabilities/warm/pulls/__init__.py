"""The Jobs that bring missing images onto nodes."""
