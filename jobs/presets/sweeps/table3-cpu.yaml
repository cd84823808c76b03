# Table 3 scaled to Multi30k and two cores. Each row changes base-cpu by the factor that the paper's row changes base.
# As in the paper's schedule, the learning rate goes with d_model^-0.5.
extends: table3
job: {extends: base-cpu}
budget: {minutes: 100}
variants:
  base: {seeds: [1, 2, 3]}
  A-heads-1: {seeds: [1, 2, 3]}
  B-keys-quarter: {model.d_k: 3}
  B-keys-half: {model.d_k: 6}
  C-layers-third: {model: {encoder_layers: 1, decoder_layers: 1}, seeds: [1, 2, 3]}
  C-layers-two-thirds: {model: {encoder_layers: 2, decoder_layers: 2}}
  C-layers-four-thirds: {model: {encoder_layers: 4, decoder_layers: 4}}
  C-width-half: {model.d_model: 48, train.learning_rate: 0.0028}
  C-width-double: {model.d_model: 192, train.learning_rate: 0.0014}
  C-ff-half: {model.d_ff: 192}
  C-ff-double: {model.d_ff: 768}
  D-dropout-0.0: {seeds: [1, 2, 3]}
  big: {model: {d_model: 192, d_ff: 768}, train: {steps: 2400, learning_rate: 0.0014}}
