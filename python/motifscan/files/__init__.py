"""Reading and writing of text files and tables."""
