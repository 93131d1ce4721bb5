"""The checks behind `retinue.verify`. ``suite.py`` lists them, and docs/verify.md explains them."""
