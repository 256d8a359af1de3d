"""The models, and how each is trained on one set of rows."""
