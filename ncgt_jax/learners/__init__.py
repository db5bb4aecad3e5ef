"""A learner fits a predictor to a task, in memory or in a run folder. Internal."""
