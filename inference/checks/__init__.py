"""Checks that tie a conditional, and the kernel compiled from it, to the declared model."""
