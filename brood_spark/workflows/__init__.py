"""The commands, each as a page of steps."""
