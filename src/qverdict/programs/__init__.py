"""The program harness: a model writes OpenQASM, and an engine scores it against an intent."""
