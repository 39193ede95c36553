"""Many conversations on several replicas, while everything around them fails."""
