"""The app's addresses, by screen. They are not public."""
