import random
from itertools import pairwise

import pytest

from glu_serving._word_table import WordTable
from glu_serving.tokens import Tokeniser, well_formed
from glu_training.models._word_pieces import learn_word_pieces

WORDS = ["a", "Room", "eightchr", "ninechars", "fifteencharacte", "sixteencharacter", "sixteencharacters", "café", "42"]
ODD = [
    *"\0\t\n\r\v\f\x1c\x7f\x85\xa0\u200b\u2028\u0301’…ÉİΣ中😀\ud83d▁#[]'!",
    "##a",
    "J\u030c",
    "[PAD]",
    "a" + "\0" * 15,
    "x" * 400,
]


@pytest.mark.parametrize("keep_case", [False, True])
def test_it_gives_the_ids_of_the_tokenizers_library(keep_case):
    pick = random.Random(0)
    many = ["".join(pick.choices("abcdefghij", k=pick.randint(2, 9))) for _ in range(3000)]  # some share a slot
    tokenizer = learn_word_pieces([*WORDS, *many, "中 😀 ’ é ǰ ≠"] * 2, 16_000, keep_case)
    pieces = WORDS * 40 + many[::3] + ODD * 6 + [" "] * 1500
    texts = ["".join(pick.choices(pieces, k=pick.randint(0, 30))) for _ in range(2500)] + [" ".join(many)]
    asked = []
    plain = Tokeniser(tokenizer.to_str())
    table = WordTable(lambda texts: asked.extend(texts) or plain(texts), tokenizer.to_str())
    for batch in (texts, texts[:3], texts[-1:], [], [""] * 5000, ["房间 room" * 900], ["a =\u0338 a"] * 900):
        ids, offsets = table(batch)
        expected = [encoding.ids for encoding in tokenizer.encode_batch(list(map(well_formed, batch)))]
        assert [ids[start:end].tolist() for start, end in pairwise(offsets)] == expected

    asked.clear()
    table(["Room a, ninechars sixteencharacter"] * 200)
    assert set(asked) == {"sixteencharacter"}
