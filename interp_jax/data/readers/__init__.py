"""A reader for each format, over one table reader and one time parser."""
