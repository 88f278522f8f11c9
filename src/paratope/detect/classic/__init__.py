"""The classic detectors, which keep a list of randomly drawn detectors."""
