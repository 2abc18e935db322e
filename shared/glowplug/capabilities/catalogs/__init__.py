"""Unpacks OLM file-based catalogs from images into a store."""
