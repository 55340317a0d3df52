"""Writers of small files, and other code that several tests share."""
