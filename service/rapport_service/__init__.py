"""The running program: command line, settings, wiring, queue and schedule."""
