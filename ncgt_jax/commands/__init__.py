"""What the commands share. Internal."""
