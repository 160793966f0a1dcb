"""What is stored: records, and the events that change them."""
