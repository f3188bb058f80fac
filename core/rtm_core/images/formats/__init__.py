"""One file for each format. Its `read_header` gives a `Raster`, and its `list_parts` the images of a file."""
