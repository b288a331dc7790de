"""Our own implementations of the three problems."""
