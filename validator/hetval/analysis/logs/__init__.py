"""What the rules for logs share."""
