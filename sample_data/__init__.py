"""Small collections that ship with the plugin."""
