"""Eclipse Che's image puller: installed through OLM, or replaced by `warm`."""
