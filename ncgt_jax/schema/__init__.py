"""What each column of a table is: decided once by `infer`, stored, and then obeyed."""
