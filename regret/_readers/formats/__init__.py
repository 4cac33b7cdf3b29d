"""One module for each way in which others store or write an agent."""
