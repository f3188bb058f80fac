"""Oversegmentation, the region graph, and the way back from regions to pixels."""
