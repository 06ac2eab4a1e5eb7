"""Many classes as several binary problems."""
