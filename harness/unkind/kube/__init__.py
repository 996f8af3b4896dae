"""Talking to an apiserver."""
