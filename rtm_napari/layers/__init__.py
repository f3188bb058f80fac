"""What is drawn in the viewer, and the brush."""
