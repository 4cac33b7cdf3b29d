"""The release, and the format of everything it stores."""

VERSION = "0.1.0"
FORMAT = 1
