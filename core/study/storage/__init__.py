"""What a study keeps on disk: settings, decisions and cached results."""
