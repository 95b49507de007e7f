"""`doctor`: checks a set-up, and says how to mend what is wrong."""
