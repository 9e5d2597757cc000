"""The pool of parser subprocesses."""
