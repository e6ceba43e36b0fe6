"""Elimination orders, by greedy triangulation of the interaction graph."""
