"""What the model found, as numbers and pictures: functions of a Snapshot, for the panels and the report."""
