"""Listeners, reading messages, cards, delivery and people."""
