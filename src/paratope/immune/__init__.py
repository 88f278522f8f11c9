"""The immune operators: cloning, mutation, suppression and the RECSA loop."""
