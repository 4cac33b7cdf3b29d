"""What a job depends on, so that its stored result is reused only while that is unchanged."""
