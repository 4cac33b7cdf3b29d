"""What an action space or an observation's shape means. No other code branches on a space."""
