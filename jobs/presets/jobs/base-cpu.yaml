# The base model scaled down for ablations on Multi30k: half the layers, 3/16 of the width, minutes on one core.
# A post-norm network that starts with full-size sub-layers barely learns to read its source in so few steps.
# The rate falls to zero, so that the last few batches do not decide the score.
data: {name: multi30k, source: en, target: de, vocab_size: 3000, max_length: 127, clean: {drop_overlap: false}}
model: {encoder_layers: 3, decoder_layers: 3, d_model: 96, d_ff: 384, heads: 8, max_positions: 128, branch_gain: 0.3}
train:
  steps: 800
  batch_tokens: 800
  schedule: linear
  learning_rate: 0.002
  warmup: 250
  log_every: 50
  validate_every: 100000
  checkpoint_every: 300
