"""What every model is built from: priors, factors, counts and predictive distributions."""
