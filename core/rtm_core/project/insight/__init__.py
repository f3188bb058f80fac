"""What the model found across the collection, for people to look at."""
