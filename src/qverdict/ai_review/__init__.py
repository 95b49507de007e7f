"""The single-prompt review note. Production and replay differ only in where a case comes from."""
