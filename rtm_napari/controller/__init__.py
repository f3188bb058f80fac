"""The open project, background jobs, and opening."""
