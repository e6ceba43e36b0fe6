"""Layout, and the one matplotlib scene behind the live view, figures and exported pages."""
