"""Pure: a reference and a figure become six prompts, and an answer's text becomes fields."""
