"""Output folders, catalog tables and MLflow."""
