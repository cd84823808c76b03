# Adapts train.init_from to your data. Whatever happens, the model is no worse on dev than its parent.
data: {augment: false}
train:
  steps: null
  epochs: 5
  minutes: 10
  batch_tokens: 1500
  batch_by_length: false
  precision: fastest
  schedule: linear
  learning_rate: auto
  warmup: 20
  clip_norm: 1.0
  stages: 5
  patience: 2
  validate_every: 100000
