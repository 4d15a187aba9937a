"""What is predicted of queries and templates, and the networks that predict it."""
