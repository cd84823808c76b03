# The paper's base model for English-French (§5.1).
extends: base
data: {name: wmt14-en-fr, target: fr, vocab_size: 32000}
