"""Jobs of the catalog's cases, which the farm makes and judges."""
