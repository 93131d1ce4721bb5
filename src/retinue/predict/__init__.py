"""Scores, lists and metrics, as functions of the data and a posterior."""
