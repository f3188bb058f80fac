"""The terms of a region's topic: its appearance, neighbours, image, place and labels."""
