"""From class masks to objects and their outlines."""
