"""The gate in each framework's own terms. Only the module named for a framework imports it."""
