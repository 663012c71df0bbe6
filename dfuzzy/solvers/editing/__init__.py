"""Correct a clustering: merge, split and name its clusters, and spread labelled examples."""
