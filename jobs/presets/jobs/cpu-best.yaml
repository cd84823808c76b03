# The best Multi30k model within an hour on two cores. It passes over the corpus dozens of times, hence its regularisation.
extends: cpu-quick
model: {encoder_layers: 4, decoder_layers: 4, dropout: 0.2}
train:
  minutes: 58
  gpus_per_worker: 0
  batch_tokens: 3500
  warmup: 200
  embedding_decay: 0.1
  subword_dropout: 0.05
  validate_every: 2500
