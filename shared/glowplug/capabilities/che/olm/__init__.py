"""`olm` mode: installs Che's image puller through the Operator Lifecycle Manager, and removes it again."""
