"""Finding topics without labels."""
