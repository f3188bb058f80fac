"""From files to regions to a model and its masks: tiles, caches and training data."""
