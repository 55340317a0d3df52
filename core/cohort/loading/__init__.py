"""From a folder's files to the samples that are analysed together. No event is read here."""
