"""Trees in XGBoost's format: training, scores, SHAP values and ONNX."""
