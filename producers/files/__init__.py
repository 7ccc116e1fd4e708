"""Finding, opening and following files, whatever they hold."""
