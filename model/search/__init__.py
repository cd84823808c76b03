"""From a trained network to output ids: beam search, and the decoders that it steps through."""
