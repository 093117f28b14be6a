"""The abstract interpreter, which records the data flow of a program as events."""
