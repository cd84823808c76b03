# The base model with a newer recipe, meant to reach the paper's 27.3 BLEU in an hour on one H100.
# Unmeasured: it has never run on a GPU or on WMT14, and its rate and decay have not been tuned there.
extends: base
model: {norm: pre}
train:
  steps: null
  minutes: 55
  optimizer: muon
  schedule: linear
  learning_rate: 0.002
  warmup: 1000
  weight_decay: 0.1
  # The rate falls to zero, which does what averaging does for the paper's schedule.
  average_last: 1
  validate_every: 10000
  checkpoint_every: 5000
