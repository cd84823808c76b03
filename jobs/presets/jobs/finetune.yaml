# Adapts train.init_from to your data. A model that is worse on dev gives way to its parent, if that has its directions.
data: {augment: false}
model: {dropout: 0.0}
train:
  steps: null
  epochs: 5
  minutes: 10
  batch_tokens: 1200
  batch_by_length: false
  precision: fastest
  schedule: linear
  learning_rate: auto
  warmup: 15
  clip_norm: 1.0
  label_smoothing: 0.0
  # A large model is slow to translate the dev set, and on a small sample perplexity is steadier than BLEU.
  stages: 5
  validation_sample: 150
  validation_engine: auto
  best_metric: dev_perplexity
  patience: 2
  validate_every: 100000
