"""The built-in studies. Each module declares a `STUDY`, and importing it runs nothing."""
