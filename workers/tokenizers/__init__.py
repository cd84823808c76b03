"""From text or trees to ids, and back."""
