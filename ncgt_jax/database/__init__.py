"""Tables with keys, references and times."""
