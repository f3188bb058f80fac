"""What a user takes away: masks, tables, outlines and the report."""
