# The paper's parser, trained on WSJ alone (§6.3): sections 2-21, with 22 as the dev set. It needs that licence.
# The paper gives no dropout or warmup for it. These are those of its authors' code.
task: parsing
data: {name: wsj, source: en, vocab_size: 16000, max_length: 512, clean: {drop_overlap: false}}
model: {encoder_layers: 4, decoder_layers: 4, d_model: 1024, dropout: 0.2, attention_dropout: 0.2}
train: {warmup: 16000, average_last: 5}
decode: {beam: 21, alpha: 0.3, extra_length: 300}
