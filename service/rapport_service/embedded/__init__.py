"""What runs when nothing is configured: a private PostgreSQL and a small local model."""
