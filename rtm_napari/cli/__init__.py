"""The rtm command."""
