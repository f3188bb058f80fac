"""The largest inputs accepted. Anything past them is refused before it is read."""

MAX_PLANE_PIXELS = 2**36
"""In one plane of a file that can be read tile by tile."""
MAX_DECODED_PIXELS = 2**28
"""In a file that has to be decoded whole, such as a PNG or JPEG."""
MAX_PLANES = 100_000
MAX_PARTS = 20_000
"""The series, scenes or wells of one file."""
MAX_CHANNELS = 256
MAX_TOPICS = 250
MAX_CLASSES = 250
MAX_ANNOTATION_BYTES = 2**28
"""In a JSON or ROI file, or in a zip of ROIs once unpacked."""
MAX_TABLE_BYTES = 2**25
"""In a class list or a table of categories."""
