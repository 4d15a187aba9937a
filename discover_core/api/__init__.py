"""The Python interface, which the command line calls. Slow imports wait until the input has been checked."""
