"""Fitting: XGBoost, the guard and the papers' other learners."""
