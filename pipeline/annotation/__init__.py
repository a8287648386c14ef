"""Finds the person in a photo, with their joints and parsing."""
