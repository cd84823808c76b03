"""Public models in Hugging Face's layout, brought into our own network and written back."""
