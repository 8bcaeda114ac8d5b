"""The randomised tasks behind other libraries' interfaces, for other learners."""
