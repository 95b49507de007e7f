"""What is asked about a figure: the table of questions, their prompts, and how each answer is read. No I/O."""
