"""From the model's drafts to finished text."""
