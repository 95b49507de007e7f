"""`add`: turns loose figures, and those that a script hands over, into task results."""
