"""The public calls: where jobs run, and which files a run leaves."""
