"""What acts with no request: the alarm, and the routes that carry notices out."""
