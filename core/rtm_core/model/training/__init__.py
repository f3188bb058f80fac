"""From labels, names and discovered topics to a fitted model."""
