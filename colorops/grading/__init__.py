"""Looks that are judged from the content of one photograph: its grade, its fading, and the inversion of a negative."""
