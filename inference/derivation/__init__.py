"""From a NumPyro function to its collapsed conditionals, and to a sampler. Start at `derived`."""
