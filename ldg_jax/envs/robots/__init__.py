"""Users' own robots: any MJCF model, with a task from a YAML file or a Python class."""
