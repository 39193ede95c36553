"""Loopback stand-ins for Slack and Claude, and the page that shows them."""
