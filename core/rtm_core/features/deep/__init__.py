"""Features from a pretrained network."""
