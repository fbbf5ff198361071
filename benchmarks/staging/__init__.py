"""Rendering a kiosk site whose audience is known. Test on it, and never train on it."""
