"""The vendor survey: `./dev survey`."""
