# A small, fast model to train on a teacher's outputs. The encoder runs once for a sentence and the decoder once for
# each word of each hypothesis, so the depth goes into the encoder.
extends: cpu-quick
model: {encoder_layers: 4, decoder_layers: 2, d_ff: 384}
train: {minutes: 20}
