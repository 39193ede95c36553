"""Allow, ask or deny, and why."""
