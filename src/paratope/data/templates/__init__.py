"""Lines of a log: their header, their words and variables, and the templates that they share."""
