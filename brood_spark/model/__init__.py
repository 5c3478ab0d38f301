"""Training, choosing, storing and scoring models."""
