"""The `learned` mechanism: a table for a number that also hides one trait of the wearer."""
