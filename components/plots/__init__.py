"""What several features draw: the theme, plots of events, and plots of gates."""
