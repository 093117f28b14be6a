"""Transfer functions of estimators: construction, fitting, splitting, scoring and tuning."""
