# Table 3 of the paper as published: WMT14 English-German, scored on newstest2013, with no checkpoint averaging.
# The paper's BLEU is tokenised, and ours is sacreBLEU.
job: {extends: base, train.average_last: 1}
seeds: [1]
metric: dev_bleu
baseline: base
variants:
  base: {paper: {perplexity: 4.92, bleu: 25.8, million_parameters: 65}}
  A-heads-1: {model.heads: 1, paper: {perplexity: 5.29, bleu: 24.9}}
  A-heads-4: {model.heads: 4, paper: {perplexity: 5.00, bleu: 25.5}}
  A-heads-16: {model.heads: 16, paper: {perplexity: 4.91, bleu: 25.8}}
  A-heads-32: {model.heads: 32, paper: {perplexity: 5.01, bleu: 25.4}}
  B-keys-quarter: {model.d_k: 16, paper: {perplexity: 5.16, bleu: 25.1, million_parameters: 58}}
  B-keys-half: {model.d_k: 32, paper: {perplexity: 5.01, bleu: 25.4, million_parameters: 60}}
  C-layers-third: {model: {encoder_layers: 2, decoder_layers: 2}, paper: {perplexity: 6.11, bleu: 23.7, million_parameters: 36}}
  C-layers-two-thirds: {model: {encoder_layers: 4, decoder_layers: 4}, paper: {perplexity: 5.19, bleu: 25.3, million_parameters: 50}}
  C-layers-four-thirds: {model: {encoder_layers: 8, decoder_layers: 8}, paper: {perplexity: 4.88, bleu: 25.5, million_parameters: 80}}
  C-width-half: {model.d_model: 256, paper: {perplexity: 5.75, bleu: 24.5, million_parameters: 28}}
  C-width-double: {model.d_model: 1024, paper: {perplexity: 4.66, bleu: 26.0, million_parameters: 168}}
  C-ff-half: {model.d_ff: 1024, paper: {perplexity: 5.12, bleu: 25.4, million_parameters: 53}}
  C-ff-double: {model.d_ff: 4096, paper: {perplexity: 4.75, bleu: 26.2, million_parameters: 90}}
  D-dropout-0.0: {model.dropout: 0.0, paper: {perplexity: 5.77, bleu: 24.6}}
  D-dropout-0.2: {model.dropout: 0.2, paper: {perplexity: 4.95, bleu: 25.5}}
  D-smoothing-0.0: {train.label_smoothing: 0.0, paper: {perplexity: 4.67, bleu: 25.3}}
  D-smoothing-0.2: {train.label_smoothing: 0.2, paper: {perplexity: 5.47, bleu: 25.7}}
  E-learned-positions: {model.positions: learned, paper: {perplexity: 4.92, bleu: 25.7}}
  big:
    model: {d_model: 1024, d_ff: 4096, heads: 16, dropout: 0.3}
    train.steps: 300000
    paper: {perplexity: 4.33, bleu: 26.4, million_parameters: 213}
