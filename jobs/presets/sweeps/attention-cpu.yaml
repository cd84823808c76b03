# The comparisons that §3.2.1 argues from: additive attention, and dot products without the 1/sqrt(d_k).
# Scaling should matter more as d_k grows, so there is one wide head.
job: {extends: base-cpu, model.heads: 1}
seeds: [1, 2, 3]
variants:
  scaled-dot: {}
  unscaled-dot: {model.attention: dot}
  additive: {model.attention: additive}
