"""What each region looks like."""
