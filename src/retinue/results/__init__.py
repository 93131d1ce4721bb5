"""The results that `retinue.fit` returns."""
