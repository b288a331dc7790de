"""Pictures of models and results. Each function takes and returns matplotlib axes."""
