"""The folder on disk, and Project, the face that every front end calls."""
