"""`native` mode: gives Che's images to `warm`, so that no image puller has to run."""
