"""Reads a public model's tokenizer files, and finds its directions in them."""

import base64
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from model.config import NO_CUE, Cue
from workers.base.directions import UNSTATED, DirectionGroup, Directions
from workers.base.language import Language
from workers.pretrained.layout import Unfit
from workers.pretrained.repository import Repository
from workers.tokenizers.imported import ImportedTokenizer, splitter_model
from workers.tokenizers.subwords import TARGET_TAG

UNKNOWN, END = "<unk>", "</s>"
# Their ids follow the last of vocab.json, in this order, and a repository need not list them.
M2M_100_LANGUAGES = """
    af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr ht hu hy id
    ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si
    sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu
"""
LANGUAGE_TOKENS = {
    "marian": TARGET_TAG,
    "m2m_100": re.compile("__([a-z]{2,3})__"),
    "nllb": re.compile("([a-z]{3}_[A-Z][a-z]{3})"),
    "t5": re.compile("<2([a-z]{2,3}(?:[_-][A-Za-z0-9]+)*)>"),  # MADLAD-400's
}
SPLITTER_FILES = {"marian": ["source.spm", "target.spm"], "t5": ["spiece.model"]}
# Our exports say here what their files cannot: which directions a model was trained for.
DIRECTIONS_KEY = "transduce_directions"
_SYMBOL = re.compile(r"</?s>|<(pad|unk|mask)>|▁?<extra_id_\d+>|<unused \d+>|madeupword\d+")
_T5_TASK = re.compile("translation_(.+)_to_(.+)")


def read_tokenizer_files(repository: Repository, family: str, rows: int) -> ImportedTokenizer:
    """`rows` are the matrix's, which may be more than the tokenizer's pieces."""
    config, described = repository.config, repository.json("tokenizer.json")
    settings = repository.json("tokenizer_config.json")
    for key in ("legacy_behaviour", "separate_vocabs"):
        if settings.get(key):
            raise Unfit(f"its tokenizer has {key}")
    names = SPLITTER_FILES.get(family, ["sentencepiece.bpe.model"])
    is_described = described and not repository.has(names[0])
    splitters = [_splitter_from(described)] if is_described else [repository.read(name) for name in names]
    ids = _ids(repository, family, described, splitters[0])
    # transformers gives some tokenizers symbols that the model has no row for.
    added = [(each["id"], each) for each in described.get("added_tokens", [])]
    added += [(int(token), each) for token, each in settings.get("added_tokens_decoder", {}).items()]
    for token, each in added:
        if token < rows and each["content"] not in ids and not each.get("special"):
            raise Unfit(f"{each['content'][:40]!r} was added to its tokenizer, outside the vocabulary")
    by_id = {token: each["content"] for token, each in added if each["content"] not in ids}
    by_id |= {token: piece for piece, token in ids.items()}
    pieces = [by_id.get(token, f"<unused {token}>") for token in range(rows)]
    language = LANGUAGE_TOKENS[family]
    if any(token >= rows and not (_SYMBOL.fullmatch(p) or language.fullmatch(p)) for p, token in ids.items()):
        raise Unfit(f"its tokenizer has more pieces than the {rows:,} that its weights have")
    if UNKNOWN not in pieces or END not in pieces:
        raise Unfit(f"its vocabulary lacks {UNKNOWN} or {END}")
    end, start = pieces.index(END), config.get("decoder_start_token_id", config.get("pad_token_id", 0))
    if config.get("eos_token_id", end) not in (end, [end]) or start not in range(rows):
        raise Unfit("its tokenizer and its configuration disagree on the start or end symbol")
    symbols = {token for token, piece in enumerate(pieces) if _SYMBOL.fullmatch(piece) or language.fullmatch(piece)}
    symbols |= {token for token, each in added if each.get("special")} | {*config.get("suppress_tokens", [])}
    symbols |= {words[0] for words in config.get("bad_words_ids", []) if len(words) == 1}
    return ImportedTokenizer.of(pieces, splitters, symbols & {*range(rows)}, start, end, pieces.index(UNKNOWN))


def _ids(repository: Repository, family: str, described: Mapping[str, Any], splitter: bytes) -> dict[str, int]:
    if family in ("marian", "m2m_100"):
        if not (ids := repository.json("vocab.json")):
            raise Unfit("it has no vocab.json")
        if repository.json("tokenizer_config.json").get("language_codes", "m2m100") != "m2m100":
            raise Unfit("its language_codes are not M2M-100's")
        codes = M2M_100_LANGUAGES.split() if family == "m2m_100" else []
        return ids | {f"__{code}__": token for token, code in enumerate(codes, len(ids))}
    if described:
        vocabulary = described["model"]["vocab"]
        return vocabulary if isinstance(vocabulary, dict) else {each[0]: token for token, each in enumerate(vocabulary)}
    if family == "nllb":
        raise Unfit("it has no tokenizer.json")
    return {each.piece: token for token, each in enumerate(splitter_model(splitter).pieces)}


def _splitter_from(described: Mapping[str, Any]) -> bytes:
    """transformers 5 saves only tokenizer.json. It was made from a SentencePiece model, and can be turned back."""
    model, vocabulary = splitter_model(), described["model"]["vocab"]
    if isinstance(vocabulary, dict):  # the lower its id, the sooner a piece is merged
        model.trainer_spec.model_type = model.trainer_spec.BPE
        vocabulary = [(piece, -token) for piece, token in sorted(vocabulary.items(), key=lambda item: item[1])]
    for piece, score in vocabulary:
        kinds = model.SentencePiece
        kind = kinds.UNKNOWN if piece == UNKNOWN else kinds.CONTROL if _SYMBOL.fullmatch(piece) else kinds.NORMAL
        model.pieces.add(piece=piece, score=score, type=kind)
    for step in _steps(described.get("normalizer")):
        if step["type"] == "Precompiled":
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"] or "")
        elif step["type"] != "Strip" and step.get("pattern") != {"Regex": " {2,}"}:
            raise Unfit(f"its tokenizer.json has a normalizer of the type {str(step['type'])[:40]}")
    return bytes(model.SerializeToString())


def _steps(normalizer: Mapping[str, Any] | None) -> Iterator[Mapping[str, Any]]:
    if normalizer and normalizer["type"] == "Sequence":
        yield from (step for each in normalizer["normalizers"] for step in _steps(each))
    elif normalizer:
        yield normalizer


def read_directions(repository: Repository, family: str, tokenizer: ImportedTokenizer) -> Directions:
    config, settings = repository.config, repository.json("tokenizer_config.json")
    if DIRECTIONS_KEY in config:
        return Directions.model_validate(config[DIRECTIONS_KEY])
    matches = (
        (LANGUAGE_TOKENS[family].fullmatch(tokenizer.piece(token)), token) for token in sorted(tokenizer.symbols)
    )
    codes = {found[1]: token for found, token in matches if found}
    # Codes that CLDR takes for one language keep their own spelling.
    uses = Counter(Language.of(code).tag for code in codes)
    usual = {code: Language.of(code).tag for code in codes if len(code) > 2 and uses[Language.of(code).tag] == 1}
    tokens = {usual.get(code, code): token for code, token in codes.items()}
    forced = (config["forced_bos_token_id"],) if "forced_bos_token_id" in config else ()
    sources: dict[str, tuple[int, ...]] = {UNSTATED: ()}
    if family in ("m2m_100", "nllb"):
        sources = {tag: (token,) for tag, token in tokens.items()}
        targets = {tag: Cue((), (token,)) for tag, token in tokens.items() if forced in ((), (token,))}
    elif forced:
        raise Unfit("it has a forced_bos_token_id")
    elif family == "marian":
        sources = dict.fromkeys(_named(settings.get("source_lang")), ())
        targets = {tag: Cue((token,)) for tag, token in tokens.items()}
        named = _named(settings.get("target_lang"))
        targets = targets or {named[0] if len(named) == 1 else UNSTATED: NO_CUE}
    elif tokens:
        sources = dict.fromkeys(tokens, ())
        # The token is not the start of a word to SentencePiece, so a space comes first.
        targets = {tag: Cue((tokenizer.text_pieces["▁"], token)) for tag, token in tokens.items()}
    else:
        return _t5_tasks(config.get("task_specific_params", {}), tokenizer)
    if not targets:
        raise Unfit("its tokenizer has no language tokens")
    return Directions((DirectionGroup(sources=sources, targets=targets),))


def _named(codes: object) -> list[str]:
    """Marian's may also be a family of languages, such as ROMANCE or gem."""
    languages = [Language.of(code) for code in str(codes).split("+")]
    return [each.tag for each in languages] if all(each.name for each in languages) else [UNSTATED]


def _t5_tasks(tasks: Mapping[str, Any], tokenizer: ImportedTokenizer) -> Directions:
    targets: dict[str, dict[str, Cue]] = {}
    for name, task in tasks.items():
        if found := _T5_TASK.fullmatch(name):
            targets.setdefault(found[1], {})[found[2]] = Cue(tuple(tokenizer.encode(task.get("prefix", ""))))
    groups = tuple(DirectionGroup(sources={source: ()}, targets=cues) for source, cues in targets.items())
    return Directions(groups) if groups else Directions.of(UNSTATED, UNSTATED)
