# Learns the built-in synthetic grammar on two sharded workers. They are on CPUs, since few machines have two GPUs.
data: {name: synthetic, source: en, target: de, vocab_size: 1000}
model: {encoder_layers: 2, decoder_layers: 2, d_model: 96, d_ff: 256, heads: 4, norm: pre, dropout: 0.0}
train:
  steps: 500
  batch_tokens: 800
  schedule: linear
  learning_rate: 0.004
  warmup: 80
  workers: 2
  gpus_per_worker: 0
  zero_stage: 2
  validate_every: 125
  checkpoint_every: 50
  average_last: 2
