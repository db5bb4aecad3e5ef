"""Link prediction: its reading, task, describer, network and report. Internal."""
