# A usable Multi30k model in ten minutes on two cores.
data: {name: multi30k, source: en, target: de, vocab_size: 4000}
model: {encoder_layers: 3, decoder_layers: 3, d_model: 128, d_ff: 512, heads: 4, norm: pre}
train:
  steps: null
  minutes: 10
  batch_tokens: 1500
  schedule: linear
  learning_rate: 0.004
  warmup: 200
  validate_every: 600
  checkpoint_every: 300
