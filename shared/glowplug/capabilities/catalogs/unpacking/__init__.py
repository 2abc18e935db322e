"""Turns an image into files and an all.json in a store. Every step streams, so memory stays bounded."""
