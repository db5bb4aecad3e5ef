"""What a practitioner would run instead."""
