"""What a text consists of: words, sentences, numbers, markup and protected spans. No model is involved."""
