"""Reshaping of special layouts into the plain wide or long table that `RecordParser` reads."""
