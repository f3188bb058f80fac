"""Reading images and masks, and writing results."""
