# Self-attention restricted to a neighbourhood (§4), against full attention. Multi30k's sentences have about 17 subwords.
job: base-cpu
seeds: [1, 2, 3]
variants:
  full: {}
  window-4: {model.attention_window: 4}
