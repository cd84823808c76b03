# The paper's base model for English-French (§5.1).
extends: base
data: {target: fr, vocab_size: 32000}
