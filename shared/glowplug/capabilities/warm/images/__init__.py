"""What the wanted tags name, according to their registries."""
