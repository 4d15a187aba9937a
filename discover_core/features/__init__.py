"""What is predicted of a query and of a template, as arrays."""
