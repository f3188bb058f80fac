"""The second dock: views of what the model found."""
