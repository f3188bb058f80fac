"""Features that need no download: the papers' visual words, and encodings of the same descriptors."""
