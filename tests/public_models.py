"""Two real models from the Hub's cache, and a tiny random one of each family, saved by transformers."""

import io
import json
from functools import cache
from pathlib import Path

import sentencepiece
import torch

from tests.needs import need
from workers.corpora import general_text

REAL = ("google-t5/t5-small", "google/flan-t5-small")
FAMILIES = ("marian", "marian-multi", "m2m_100", "nllb", "t5", "t5-1.1", "mt5", "madlad")
_, *ROWS = (line.split("\t") for line in Path(general_text.__file__).with_suffix(".tsv").read_text().splitlines())
ENGLISH, GERMAN, FRENCH, SPANISH = map(list, zip(*ROWS, strict=True))
FAIRSEQ_SHAPE = {
    "d_model": 24,
    "encoder_layers": 2,
    "decoder_layers": 1,
    "encoder_ffn_dim": 40,
    "decoder_ffn_dim": 40,
    "encoder_attention_heads": 3,
    "decoder_attention_heads": 3,
    "max_position_embeddings": 256,
}
T5_SHAPE = {
    "d_model": 24,
    "d_kv": 10,
    "d_ff": 40,
    "num_heads": 3,
    "num_layers": 2,
    "num_decoder_layers": 1,
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 12,
    "decoder_start_token_id": 0,
}


def real_model(name):
    """As a MODEL. `make models` downloads them."""
    from huggingface_hub import try_to_load_from_cache

    need(isinstance(try_to_load_from_cache(name, "model.safetensors"), str), f"{name}, which `make models` downloads")
    return f"hf:{name}"


@cache
def _splitter(kind, *sentences, **options):
    output = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=output,
        model_type=kind,
        vocab_size=300,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return output.getvalue()


def _pieces(splitter):
    processor = sentencepiece.SentencePieceProcessor(model_proto=splitter)
    return [processor.id_to_piece(token) for token in range(len(processor))]


def _marian(folder, is_multilingual):
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    sides = _splitter("unigram", *ENGLISH), _splitter("unigram", *GERMAN, *FRENCH)
    tags = [">>deu<<", ">>fra<<"] if is_multilingual else []
    pieces = ["</s>", "<unk>", *tags, *sorted({piece for side in sides for piece in _pieces(side)[3:]}), "<pad>"]
    files = folder / "source.spm", folder / "target.spm", folder / "vocab.json"
    ids = json.dumps({piece: token for token, piece in enumerate(pieces)}).encode()
    for file, content in zip(files, (*sides, ids), strict=True):
        file.write_bytes(content)
    tokenizer = MarianTokenizer(*map(str, files), source_lang="eng", target_lang="gem" if tags else "de")
    pad = dict.fromkeys(["pad_token_id", "decoder_start_token_id"], len(pieces) - 1)
    # The second has transformers' own defaults: GELU, and embeddings that are not scaled.
    usual = {} if tags else {"scale_embedding": True, "activation_function": "swish"}
    return MarianMTModel(MarianConfig(vocab_size=len(pieces), **FAIRSEQ_SHAPE, **pad, **usual)), tokenizer


def _m2m_100(folder, is_nllb):
    from transformers import M2M100Config, M2M100ForConditionalGeneration, M2M100Tokenizer, NllbTokenizer

    splitter = _splitter("bpe", *ENGLISH, *GERMAN, *FRENCH)
    (folder / "sentencepiece.bpe.model").write_bytes(splitter)
    if is_nllb:
        tokenizer = NllbTokenizer.from_pretrained(folder, extra_special_tokens=["deu_Latn", "eng_Latn", "fra_Latn"])
        (folder / "sentencepiece.bpe.model").unlink()
    else:
        pieces = ["<s>", "<pad>", "</s>", "<unk>", *sorted(_pieces(splitter)[3:])]
        (folder / "vocab.json").write_text(json.dumps({piece: token for token, piece in enumerate(pieces)}))
        tokenizer = M2M100Tokenizer(str(folder / "vocab.json"), str(folder / "sentencepiece.bpe.model"))
    rows = len(tokenizer) + 3 if is_nllb else tokenizer.vocab_size + 108
    return M2M100ForConditionalGeneration(M2M100Config(vocab_size=rows, **FAIRSEQ_SHAPE)), tokenizer


def _t5(folder, family):
    from transformers import MT5Config, MT5ForConditionalGeneration, T5Config, T5ForConditionalGeneration, T5Tokenizer

    tags = ("<2de>", "<2fr>", "<2en>", "<2back>") if family == "madlad" else ()
    sentences = *ENGLISH, *GERMAN, *FRENCH, "translate English to German: French"
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    (folder / "spiece.model").write_bytes(_splitter("unigram", *sentences, **ids, user_defined_symbols=",".join(tags)))
    tokenizer = T5Tokenizer.from_pretrained(folder, extra_ids=4)
    if family != "mt5":  # transformers saves only tokenizer.json, and the Hub's folders have both
        (folder / "spiece.model").unlink()
    settings = {"vocab_size": len(tokenizer) + 5, **T5_SHAPE}
    if family in ("t5", "t5-1.1"):
        names = {"de": "German", "fr": "French"}
        tasks = {
            f"translation_en_to_{code}": {"prefix": f"translate English to {name}: "} for code, name in names.items()
        }
        settings["task_specific_params"] = tasks
    if family != "t5":
        settings |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    kinds = (MT5ForConditionalGeneration, MT5Config) if family == "mt5" else (T5ForConditionalGeneration, T5Config)
    model = kinds[0](kinds[1](**settings))
    if family != "t5":
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.shared.weight))
    return model, tokenizer


def tiny_model(family, folder):
    """Returns the model and its tokenizer, which it has saved in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    if family.startswith("marian"):
        model, tokenizer = _marian(folder, family == "marian-multi")
    else:
        model, tokenizer = _m2m_100(folder, family == "nllb") if family in ("m2m_100", "nllb") else _t5(folder, family)
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        # Norms and biases start out as ones and zeros, which would hide a mix-up among them.
        if "embed_positions" not in name:
            tensor.normal_(1.0 if "norm.weight" in name else 0.0, 0.2)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval(), tokenizer


def their_input(family, tokenizer, text, target="de"):
    """The ids of an English source, and those that the decoder is given after its start symbol, as the makers say."""
    if family in ("m2m_100", "nllb"):
        is_nllb = family == "nllb"
        tokenizer.src_lang = "eng_Latn" if is_nllb else "en"
        token = {"de": "deu_Latn", "fr": "fra_Latn"}[target] if is_nllb else f"__{target}__"
        return tokenizer(text).input_ids, [tokenizer.convert_tokens_to_ids(token)]
    name, long_code = {"de": ("German", "deu"), "fr": ("French", "fra")}[target]
    prefixes = dict.fromkeys(["t5", "t5-1.1"], f"translate English to {name}: ")
    prefixes |= {"marian-multi": f">>{long_code}<< ", "madlad": f"<2{target}> "}
    return tokenizer(prefixes.get(family, "") + text).input_ids, []


def our_input(translator, text):
    return [*translator.cue.source, *translator.sentence_ids(text)], list(translator.cue.target)


@torch.no_grad()
def their_logits(model, source, target):
    given = [model.config.decoder_start_token_id, *target]
    return model(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([given])).logits[0]


@torch.no_grad()
def our_logits(translator, source, target):
    return translator.network(torch.tensor([source]), torch.tensor([[translator.tokenizer.start_id, *target]]))[0]


def their_greedy(model, source, forced, limit, banned):
    """Without the symbols at either end."""
    given = torch.tensor([[model.config.decoder_start_token_id, *forced]])
    rules = {"min_new_tokens": 1, "max_new_tokens": limit, "suppress_tokens": list(banned), "forced_eos_token_id": None}
    output = model.generate(torch.tensor([source]), decoder_input_ids=given, num_beams=1, do_sample=False, **rules)
    return [token for token in output[0, given.size(1) :].tolist() if token != model.config.eos_token_id]
