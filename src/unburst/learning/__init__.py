"""What both tasks share: inputs, passes over them, vocabularies, validation and results."""
