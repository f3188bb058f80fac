"""The topic model: its factors and its one inference loop. It sees only arrays."""
