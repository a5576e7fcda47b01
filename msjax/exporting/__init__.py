"""Networks as files that run without their source."""
