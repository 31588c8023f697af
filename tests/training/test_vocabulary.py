import pytest
from tokenizers import Tokenizer

from glu_training.models.bilstm import learn_vocabulary


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Kamar bersih, café!", "kamar bersih , café !"),
        ("खाना बुरा था", "खाना बुरा था"),
        ("iPhone很好です", "iphone 很 好 で す"),
        ("อาหารไม่อร่อย", "อา หา ร ไม่ อ ร่ อ ย"),
        ("ខ្មែរ", "ខ្មែ រ"),
    ],
)
def test_the_bilstm_reads_words_in_every_script(text, tokens):
    stored = Tokenizer.from_str(learn_vocabulary([text, text]).to_str())
    assert stored.encode(text, add_special_tokens=False).tokens == tokens.split()
