"""Fitted trees in XGBoost's format: scores, SHAP values and ONNX."""
