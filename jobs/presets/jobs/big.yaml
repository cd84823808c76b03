# The paper's big model (Table 3, last row). 600 steps are its ten minutes between checkpoints.
extends: base
model: {d_model: 1024, d_ff: 4096, heads: 16, dropout: 0.3}
train: {steps: 300000, checkpoint_every: 600, average_last: 20}
