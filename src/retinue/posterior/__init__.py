"""What a fit has learned, whether by sampling or by EM."""
