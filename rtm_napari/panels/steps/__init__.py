"""The main dock's numbered steps."""
