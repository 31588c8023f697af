"""The compact model's vocabulary: common words whole, and pieces that spell every other word."""

import string
from collections import Counter
from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

PAD_ID = 0
MOST_PARTS = 24  # of one token
_SPECIAL = ["[PAD]", "[UNK]"]
_INSIDE = "##"  # WordPiece's mark of a piece that continues a word
_START = "▁"  # the opposite mark, of a piece that starts a word
_LONGEST_WORD = 300  # characters; Thai, for one, has no spaces between its words
_ALWAYS_KNOWN = string.ascii_lowercase + string.digits + string.punctuation + "".join(map(chr, range(0xDF, 0x100)))
_SHORTEST_PART = 3  # characters, the mark of a start included


def learn_word_pieces(texts: Sequence[str], size: int, keep_case: bool = False) -> Tokenizer:
    """A tokenizer of at most `size` tokens, the same each time for the same texts."""
    # Accents stay, because in many scripts they are the vowels. Lowering comes first, as it does in `WordTable`.
    steps = [normalizers.NFC(), normalizers.BertNormalizer(strip_accents=False, lowercase=False)]
    normalizer = normalizers.Sequence(steps if keep_case else [normalizers.Lowercase(), *steps])
    words = pre_tokenizers.BertPreTokenizer()

    # The library's WordPiece trainer breaks ties at random, and its BPE trainer does not.
    learner = Tokenizer(models.BPE())
    learner.normalizer = normalizer
    learner.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.Metaspace(_START)])
    learner.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=size, min_frequency=2, show_progress=False))
    learnt = [learner.id_to_token(token) for token in range(learner.get_vocab_size())]

    counts = Counter("".join(texts) if keep_case else "".join(texts).lower())
    always = _ALWAYS_KNOWN + string.ascii_uppercase if keep_case else _ALWAYS_KNOWN
    seen = sorted((piece for piece in learnt if len(piece) == 1), key=lambda character: -counts[character])
    characters = []
    for character in [*always, *seen]:
        stands_alone = len(words.pre_tokenize_str(normalizer.normalize_str(f"a{character}"))) > 1
        characters += [character] if stands_alone else [character, _INSIDE + character]
    longer = [piece[1:] if piece[0] == _START else _INSIDE + piece for piece in learnt if len(piece) > 1]
    tokens = list(dict.fromkeys([*_SPECIAL, *characters, *longer]))[:size]

    ids = {token: position for position, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]", max_input_chars_per_word=_LONGEST_WORD))
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, words, decoders.WordPiece()
    return tokenizer


def token_parts(tokenizer: Tokenizer) -> np.ndarray:
    """A row for each token: its own id, the ids of the shorter tokens that it contains, and then -1s."""
    tokens = [tokenizer.id_to_token(token) for token in range(tokenizer.get_vocab_size())]
    spellings = [token.removeprefix(_INSIDE) if token.startswith(_INSIDE) else _START + token for token in tokens]
    ids = {spelling: token for token, spelling in enumerate(spellings)}
    parts = np.full((len(tokens), MOST_PARTS), -1, np.int32)
    for token, spelling in enumerate(spellings):
        lengths = range(min(len(spelling), MOST_PARTS), _SHORTEST_PART - 1, -1)
        within = (spelling[start : start + n] for n in lengths for start in range(len(spelling) - n + 1))
        found = list(dict.fromkeys([token, *(ids[part] for part in within if part in ids)]))[:MOST_PARTS]
        parts[token, : len(found)] = found
    return parts
