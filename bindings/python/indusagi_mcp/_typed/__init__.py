"""Makes tools, resources and prompts of functions with type hints. It loads with the first decorator."""
