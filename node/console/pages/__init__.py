"""What each page asks of the operations, one module a section of the console."""
