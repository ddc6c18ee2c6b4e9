"""The SQLite store and the reply cache. All SQL is here."""
