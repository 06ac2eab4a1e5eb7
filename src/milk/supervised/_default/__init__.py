"""The default classifier: a tuned SVM on selected columns."""
