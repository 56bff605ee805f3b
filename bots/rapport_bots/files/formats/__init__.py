"""One module for each format, whose `read` yields sections and gaps. Only the parser loads them."""
