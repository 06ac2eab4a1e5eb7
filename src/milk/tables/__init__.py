"""From a table as people hold it to a report, a model and predictions."""
