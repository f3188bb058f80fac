"""The two docks, and what their panels share."""
