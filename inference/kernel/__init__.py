"""The fast collapsed Gibbs kernel for the CPU."""
