"""What Rapport knows about people, who may hear it, and how it is forgotten."""
