# A usable Multi30k model in ten minutes on two cores.
data: {name: multi30k, source: en, target: de, vocab_size: 4000}
model: {encoder_layers: 3, decoder_layers: 3, d_model: 128, d_ff: 512, heads: 4, norm: pre}
train:
  steps: null
  minutes: 10
  batch_tokens: 2000
  optimizer: muon
  precision: fastest
  schedule: linear
  learning_rate: 0.006
  warmup: 100
  validate_every: 1500
  checkpoint_every: 500
