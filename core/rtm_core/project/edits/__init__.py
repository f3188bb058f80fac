"""Functions from one state to the next, and undo."""
