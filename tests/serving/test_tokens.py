"""Token ids and trimmed vocabularies, against the tokenizers library."""

import json
import random
import string
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from glu_serving import _unigram, tokens
from glu_serving.tokens import Tokeniser
from glu_training.vocabulary import trim

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
WORDS = [
    *["the", "room", "Was", "CLEAN", "kamar", "bersih", "wkwkwk", "aaaa", "!!!!", "don't", "12.5", "café"],
    *["ΟΔΟΣ", "İyi", "привет", "कमरा", "साफ़", "房间很干净", "。", "😀"],
]
ODD = [
    *"\0\t\n\r\v\f\x1c\x1f\x7f\x85\xa0\xad\u1680\u2003\u2028\u200b\u200d\u3000\ufeff\ufffd",
    *"\u0301\u0308\u0338\u0344\u0600\u093c\u0d4e\u0e33\uff9e\ufe0f\U0001f3fd´¨ͺ▁Ġ™ﬁ＜K가\u1100\u1161\U00020000",
    *string.punctuation,
    *["<s>", "<S>", "<mask>", "<unk>", "＜unk＞", "hello", "two words", "\r\n", "x" * 120, "J\u030c", "=\u0338"],
]
SPECIAL = ["<pad>", "<unk>", "<s>", "</s>", AddedToken("<mask>", lstrip=True, special=True)]


def random_texts(seed, count, odd=0.3, words=WORDS):
    pick = random.Random(seed)

    def part():
        return pick.choice(ODD if pick.random() < odd else words) + pick.choice(["", " ", " ", " ", "  "])

    return [pick.choice(["", "", " "]) + "".join(part() for _ in range(pick.randrange(9))) for _ in range(count)]


def trained(model, trainer, normalizer, pre_tokenizer, added=(), **settings):
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    trainer = trainer(vocab_size=600, special_tokens=SPECIAL, show_progress=False, **settings)
    tokenizer.train_from_iterator(random_texts(0, 400), trainer)
    tokenizer.add_tokens(list(added))
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 3), ("<s>", 2))
    return tokenizer.to_str()


def wordpiece(normalizer, added=()):
    model, splitter = models.WordPiece(unk_token="<unk>"), pre_tokenizers.BertPreTokenizer()
    return trained(model, trainers.WordPieceTrainer, normalizer, splitter, added)


def unigram(normalizer, *splitters):
    splitter = pre_tokenizers.Sequence(list(splitters))
    return trained(models.Unigram(), trainers.UnigramTrainer, normalizer, splitter, unk_token="<unk>")


def bpe(added=(), **settings):
    splitter, alphabet = pre_tokenizers.ByteLevel(**settings), pre_tokenizers.ByteLevel.alphabet()
    return trained(models.BPE(), trainers.BpeTrainer, normalizers.NFC(), splitter, added, initial_alphabet=alphabet)


def multilingual():
    """The default model's tokenizer, with every eighth of its longer pieces."""
    from huggingface_hub import hf_hub_download

    try:
        with open(hf_hub_download(MULTILINGUAL, "tokenizer.json"), encoding="utf-8") as file:
            settings = json.load(file)
    except OSError:
        pytest.skip(f"{MULTILINGUAL} cannot be downloaded")
    entries = settings["model"]["vocab"]
    settings["model"]["vocab"] = [
        entry for at, entry in enumerate(entries) if at % 8 == 0 or len(entry[0]) < 3 or at < 9
    ]
    tokenizer = Tokenizer.from_str(json.dumps(settings | {"truncation": None, "padding": None}))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), normalizers.NFC(), tokenizer.normalizer])
    return tokenizer.to_str()


BY_PIECES = {
    "uncased": lambda: wordpiece(normalizers.BertNormalizer()),
    "cased": lambda: wordpiece(normalizers.BertNormalizer(lowercase=False, handle_chinese_chars=False)),
    "an added word": lambda: wordpiece(normalizers.BertNormalizer(), ["Hello"]),
    "composing, then lowering": lambda: wordpiece(
        normalizers.Sequence([normalizers.NFC(), normalizers.BertNormalizer(strip_accents=False)])
    ),
    "composing": lambda: wordpiece(normalizers.NFKC()),
    "words": lambda: trained(
        models.WordLevel(unk_token="<unk>"),
        trainers.WordLevelTrainer,
        normalizers.BertNormalizer(),
        pre_tokenizers.Whitespace(),
    ),
    "unigram": lambda: unigram(normalizers.NFKC(), pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()),
    "multilingual": multilingual,
    "bytes": lambda: bpe(["  ", "hello"], add_prefix_space=False),
    "bytes after a space": lambda: bpe(add_prefix_space=True),
}
WHOLE = {
    "added words": lambda: wordpiece(normalizers.BertNormalizer(), ["two words"]),
    "replacing": lambda: wordpiece(normalizers.Replace("e r", "x")),
    "spaces as tokens": lambda: unigram(normalizers.NFKC(), pre_tokenizers.Metaspace()),
    "first word marked": lambda: unigram(
        normalizers.NFC(), pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme="first")
    ),
    "bytes unsplit": lambda: bpe(use_regex=False),
    "a token that takes a space": lambda: bpe([AddedToken("hello", rstrip=True)]),
}


@cache
def tokenizer_json(name):
    return (BY_PIECES | WHOLE)[name]()


def expected(content, texts):
    return [encoding.ids for encoding in Tokenizer.from_str(content).encode_batch(texts, add_special_tokens=False)]


def rows(found):
    assert (found.ids.dtype, found.offsets.dtype) == (np.int32, np.int64)
    return [row.tolist() for row in np.split(found.ids, found.offsets[1:])[:-1]]


@pytest.mark.parametrize("name", BY_PIECES | WHOLE)
def test_the_ids_are_the_librarys(name):
    texts, tokeniser = random_texts(1, 1500), Tokeniser(tokenizer_json(name))
    wanted = expected(tokenizer_json(name), texts)
    assert [rows(tokeniser([text]))[0] for text in texts[:500]] == wanted[:500]
    assert rows(tokeniser(texts)) == wanted
    assert bool(tokeniser._cache) == (name in BY_PIECES)


@pytest.mark.parametrize("name", ["unigram", "multilingual", "spaces as tokens", "first word marked"])
def test_a_unigram_vocabulary_in_little_memory_gives_the_same_ids(name, monkeypatch):
    monkeypatch.setattr(_unigram, "_LARGE", 10)
    texts, tokeniser = random_texts(2, 600), Tokeniser(tokenizer_json(name), spare_memory=True)
    assert tokeniser._sparing
    assert rows(tokeniser(texts)) == expected(tokenizer_json(name), texts)


def test_threads_share_a_cache_that_stays_small(monkeypatch):
    monkeypatch.setattr(tokens, "_CACHE_BYTES", 5000)
    tokeniser, batches = Tokeniser(tokenizer_json("uncased")), [random_texts(seed, 5) for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        found = [row for batch in pool.map(tokeniser, batches) for row in rows(batch)]
    assert found == expected(tokenizer_json("uncased"), [text for batch in batches for text in batch])
    assert len(tokeniser._cache) < 200


def test_no_texts_and_lone_surrogates():
    tokeniser = Tokeniser(tokenizer_json("bytes"))
    assert rows(tokeniser([])) == []
    assert rows(tokeniser(["a \ud800b", ""])) == expected(tokenizer_json("bytes"), ["a \ufffdb", ""])


def test_the_javascript_example_gives_the_same_ids_or_refuses(node):
    script = """
        import { openTokenizer } from "./tokenizer.js";
        const attempt = (work) => { try { return work(); } catch (error) { return error.message; } };
        output(input.tokenizers.map((content) => attempt(() => {
            const { encode } = openTokenizer(JSON.parse(content));
            return input.texts.map((text) => attempt(() => encode(text)));
        })));
    """
    texts = random_texts(4, 800) + [letter * count for letter in "nk!." for count in range(2, 14)]
    contents = [tokenizer_json(name) for name in ("multilingual", "uncased", "cased", "bytes")]
    unigram, uncased, cased, bpe = node(script, {"tokenizers": contents, "texts": [*texts, "a\u2e43"]})
    assert unigram == expected(contents[0], [*texts, "a\u2e43"])
    assert [uncased[:-1], cased[:-1]] == [expected(content, texts) for content in contents[1:3]]
    assert "does not implement the character U+2E43" in uncased[-1]
    assert "does not implement this tokenizer" in bpe


TRIMMED = ["uncased", "an added word", "words", "unigram", "multilingual", "bytes"]


@pytest.mark.parametrize("name", TRIMMED)
def test_the_texts_that_chose_a_vocabulary_keep_their_tokens(name):
    texts, whole = random_texts(3, 12, words=WORDS[:8]), Tokenizer.from_str(tokenizer_json(name))
    content, kept = trim(tokenizer_json(name), texts)
    small = Tokenizer.from_str(content)
    assert max(small.get_vocab().values()) + 1 == len(kept) < whole.get_vocab_size()
    assert [kept[small.encode(text).ids].tolist() for text in texts] == [whole.encode(text).ids for text in texts]
    assert trim(tokenizer_json(name), Tokeniser(tokenizer_json(name))(texts).ids).tokenizer_json == content


@pytest.mark.parametrize("name", ["uncased", "unigram", "multilingual", "bytes"])
def test_other_words_are_spelled_in_the_scripts_that_were_used(name):
    small = Tokenizer.from_str(trim(tokenizer_json(name), ["the 房间"]).tokenizer_json)
    assert "<unk>" not in map(small.id_to_token, small.encode("kamar 很干净 12.5 😀").ids)
    assert ("<unk>" in map(small.id_to_token, small.encode("привет").ids)) == (name != "bytes")


@pytest.mark.parametrize("name", ["uncased", "bytes"])
def test_a_size_keeps_the_commonest_tokens_or_fills_up(name):
    content, texts = tokenizer_json(name), ["the clean room"] + ["a kamar"] * 5
    least, needed = len(trim(content, []).kept_ids), len(trim(content, texts[1:]).kept_ids)
    small = trim(content, texts, most=needed)
    assert least < len(small.kept_ids) == needed < len(trim(content, texts).kept_ids)
    assert small.kept_ids[expected(small.tokenizer_json, ["a kamar"])].tolist() == expected(content, ["a kamar"])
    assert len(trim(content, texts, fill_to=needed + 40).kept_ids) == needed + 40
