"""Finding what matters to a turn, among the messages and facts that its audience may have."""
