# A usable parser on a CPU. Its dev set is split off the training trees, so that no job validates on craft:dev.
task: parsing
data: {name: craft, source: en, vocab_size: 4000, max_length: 400}
model:
  encoder_layers: 4
  decoder_layers: 1
  d_model: 128
  d_ff: 384
  heads: 4
  norm: pre
  dropout: 0.15
  guide: open_phrase
  attention_window: 3
train:
  steps: 4100
  minutes: 60
  batch_tokens: 3000
  optimizer: muon
  precision: fastest
  schedule: linear
  learning_rate: 0.006
  warmup: 60
  weight_decay: 0.1
  subword_dropout: 0.1
  validate_every: 2500
  checkpoint_every: 500
decode: {beam: 4, alpha: 0.3, extra_length: 300}
