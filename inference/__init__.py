"""Samplers, and the checks that tie them to the declared models."""
