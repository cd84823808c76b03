# The paper's big model for English-French, which has less dropout (§6.1).
extends: big
data: {name: wmt14-en-fr, target: fr, vocab_size: 32000}
model: {dropout: 0.1}
