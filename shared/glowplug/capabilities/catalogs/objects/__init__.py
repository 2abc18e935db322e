"""catalogd's custom resources, as sources of catalogs."""
