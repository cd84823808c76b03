# A usable Multi30k model in ten minutes on two cores.
data: {name: multi30k, source: en, target: de, vocab_size: 6000}
model: {encoder_layers: 3, decoder_layers: 3, d_model: 128, d_ff: 256, heads: 8, norm: pre, dropout: 0.05}
train:
  steps: null
  minutes: 10
  batch_tokens: 2500
  batch_by_length: false
  optimizer: muon
  precision: fastest
  schedule: linear
  learning_rate: 0.008
  warmup: 100
  weight_decay: 0.1
  validate_every: 1500
  checkpoint_every: 500
decode: {alpha: 1.0}
