"""scikit-learn's handlers and tables."""
