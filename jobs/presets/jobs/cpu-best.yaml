# The best Multi30k model within an hour on two cores. It passes over the corpus some 50 times, hence its regularisation.
extends: cpu-quick
model: {encoder_layers: 4, decoder_layers: 4, dropout: 0.25}
train:
  minutes: 52
  workers: 2
  gpus_per_worker: 0
  zero_stage: 2
  batch_tokens: 3500
  warmup: 200
  subword_dropout: 0.05
  validate_every: 2500
