"""Front ends: the napari plugin and the command line."""
