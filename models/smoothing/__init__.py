"""The prior of the language model, which centres each order on the next lower one."""
