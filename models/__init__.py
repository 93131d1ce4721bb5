"""Generative models: each declared in NumPyro, with its conditional beside it."""
