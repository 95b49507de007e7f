"""Evaluations, runs, comparisons and trials that Jupyter displays as figures and tables."""
