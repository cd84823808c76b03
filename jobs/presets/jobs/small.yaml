# The paper's recipe on 7.6M parameters: the shape used to compare training speed.
data: {name: multi30k, source: en, target: de, vocab_size: 8000}
model: {encoder_layers: 3, decoder_layers: 3, d_model: 256, d_ff: 1024, heads: 4}
train: {steps: 5000, batch_tokens: 2048, warmup: 1000, learning_rate: 0.001, validate_every: 500, checkpoint_every: 250, average_last: 5}
