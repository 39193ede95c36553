"""Drains an inbox: asks the rules, does the work, commits."""
