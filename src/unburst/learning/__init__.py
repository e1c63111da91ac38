"""What classifying and localizing share: inputs, passes over them, vocabularies and folds."""
