"""`auto`: warms what the cluster's workloads run, and their next versions, with no list of images."""
