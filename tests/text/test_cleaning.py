import csv
import json
import pickle
import random
import re
import unicodedata

import pytest

from glu_fast.text import Recipe, clean_texts, load_recipe
from glu_fast.text.word_lists import read_slang
from glu_serving.cleaning import STEPS
from glu_serving.errors import GluError

SLANG = {"bgt": "banget", "anak2": "anak-anak", "s/d": "sampai dengan", "gk": "tidak", "jkt": "Jakarta"}
PIECES = [
    *["Saya", "dan", "YANG", "membeli", "bgt", "anak2", "s/d", "café", "cafe\u0301", "ΟΔΟΣ", "İ", "中文", "हिन्दी", "²"],
    *["https://a.b/c?d=1", "www.x.id", "12", ",", "-", "'", "_", "$", "❤️", "👍🏻", "\u200b", "\xad", "\0", "x" * 70],
    *[" "] * 12,
    *["\n", "\t", "\r\n", "\xa0", "\u2028", "\x1c", "\u3000"],
]


def recipe(steps):
    roots = ["beli", "anak", "makan"]
    return Recipe(steps, slang=SLANG, stopwords=["dan", "yang", "tidak"], roots=roots)


def random_texts(seed, count=60):
    pick = random.Random(seed)
    return ["".join(pick.choices(PIECES, k=pick.randint(0, 25))) for _ in range(count)]


@pytest.mark.parametrize(
    ("steps", "text", "expected"),
    [
        ("lowercase", "Enak  SEKALI\n", "enak  sekali\n"),
        ("whitespace", " Enak\xa0\tSEKALI\n", "Enak SEKALI"),
        ("urls whitespace", "lihat HTTPS://a.id/x?y=1 dan www.b.id, awww.", "lihat dan awww."),
        ("punctuation whitespace", "enak,murah… “ya” $5 हिन्दी", "enak murah ya $5 हिन्दी"),
        ("symbols whitespace", "a❤️b 👨‍👩‍👧 $5 ter\xadbaik, ok", "a b 5 terbaik, ok"),
        ("digits whitespace", "lantai2kamar ٣ 4,5", "lantai kamar ,"),
        ("slang", "BGT!! (gk) bgt-bgt bgts s/d\nanak2", "banget!! (tidak) banget-banget bgts sampai dengan\nanak-anak"),
        ("digits lowercase slang", "anak2 JKT", "anak-anak jakarta"),
        ("stopwords whitespace", "Dan kamu, yang; danau dan\u0301", "kamu, ; danau dan\u0301"),
        ("slang stopwords whitespace", "gk enak", "enak"),
        ("stem", "Membeli anak-anak, Café Budi 中文", "beli anak, Café Budi 中文"),
    ],
)
def test_steps(steps, text, expected):
    assert recipe(steps.split())([text]) == [expected]


def test_character_steps_agree_with_the_unicode_categories():
    text = "".join(chr(code) for code in range(0x21, 0x3000) if unicodedata.category(chr(code))[0] in "LPN")
    expected = "".join(one if unicodedata.category(one)[0] == "L" else " " for one in text).split()
    assert Recipe(["punctuation", "digits", "whitespace"])([text])[0].split() == expected


def test_phrases_in_a_dictionary_are_replaced():
    steps = Recipe(["slang", "whitespace"], slang={"ga tau": "tidak tahu", "ga": "tidak"})
    texts = ["Ga  tau, ga taufik"]
    assert steps(texts) == clean_texts(texts, steps).to_pylist() == ["tidak tahu, tidak taufik"]


@pytest.mark.parametrize("seed", range(40))
def test_cleaning_by_token_gives_what_serving_gives(seed, monkeypatch):
    monkeypatch.setattr("glu_fast.text.cleaning._CHUNK_BYTES", [50, 10**6][seed % 2])
    pick = random.Random(seed)
    steps, texts = recipe([step for step in STEPS if pick.random() < 0.7] + ["whitespace"]), random_texts(seed)
    assert clean_texts(texts, steps).to_pylist() == steps(texts)
    for few in ([], [""], [" "], ["a"], ["", "a b", ""]):
        assert clean_texts(few, steps).to_pylist() == steps(few)


def test_a_stored_recipe_cleans_the_same_without_the_lists_it_came_from():
    steps, texts = recipe(STEPS), [*random_texts(0), "lone \ud800 surrogate"]
    stored = Recipe.from_dict(json.loads(json.dumps(steps.to_dict())))
    assert stored(texts) == pickle.loads(pickle.dumps(steps))(texts) == steps(texts)
    with pytest.raises(GluError, match="damaged"):
        Recipe.from_dict({"steps": ["stem"]})


def test_the_letters_preset_with_stemming_is_pysastrawi_on_real_text(data):
    from Sastrawi.Stemmer.StemmerFactory import StemmerFactory
    from Sastrawi.StopWordRemover.StopWordRemoverFactory import StopWordRemoverFactory

    stemmer, remover = StemmerFactory().create_stemmer(), StopWordRemoverFactory().create_stop_word_remover()
    lines = (data / "smsa" / "train_preprocess.tsv").read_text(encoding="utf-8").splitlines()
    texts = [line.split("\t")[0] for line in lines if line.isascii()]
    expected = [stemmer.stem(remover.remove(re.sub("[^a-z]+", " ", text.lower()))) for text in texts]
    assert clean_texts(texts, load_recipe("bert-vs-lstm,stem")).to_pylist() == expected
    words = sorted(set(re.findall(r"[a-z]+(?:-[a-z]+)+", " ".join(texts))))
    assert load_recipe("stem")(words) == [stemmer.stem(word) for word in words]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "informal\tformal\nbgt\tbanget\nna\tdia\n"),
        ("a.csv", "\ufeffBGT ; banget\r\n;\r\nna;dia\r\n"),
        ("a.csv", "Kata Alay,Kata Baku,\nbgt,banget,\nna,dia,\nbgt,sangat,\n"),
        ("a.csv", "My list,,\nformal,count,slang\nbanget,9,bgt\ndia,2,na\n"),
        ("a.txt", "bgt\tbanget\nna\tdia"),
    ],
)
def test_slang_dictionaries_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_slang(tmp_path / name) == {"bgt": "banget", "na": "dia"}


def test_mistakes_are_named(tmp_path):
    (tmp_path / "one.csv").write_text("bgt\ngk\n")
    for arguments, message in [
        (["lowercse"], "Unknown cleaning recipe 'lowercse'"),
        (["similarity"], "--slang"),
        (["slang", tmp_path / "one.csv"], "two columns"),
    ]:
        with pytest.raises(GluError, match=message):
            load_recipe(*arguments)


def test_the_command_keeps_every_original_cell(cli, tmp_path):
    source, output, slang = (tmp_path / name for name in ("in.csv", "out.csv", "slang.csv"))
    source.write_text('id,text,label\n007,"Enak, BGT!",a\n008,123,b\n')
    slang.write_text("bgt,banget\ngk,tidak\n")
    summary = cli("clean", source, "-o", output, "--recipe", "similarity", "--slang", slang, "--json").json
    assert (summary["rows"], summary["changed"], summary["emptied"]) == (2, 2, 1)
    assert list(csv.reader(output.read_text().splitlines())) == [
        ["id", "text", "label", "text_clean"],
        ["007", "Enak, BGT!", "a", "enak banget"],
        ["008", "123", "b", ""],
    ]
    assert (
        "overwrite" in cli("clean", source, "-o", slang, "--recipe", "slang", "--slang", slang, "--force", code=1).err
    )


def test_json_lines_get_the_new_column(cli, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "A b!", "tags": ["x"]}\n')
    cli("clean", tmp_path / "in.jsonl", "-o", tmp_path / "out.jsonl", "--recipe", "lowercase")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {"text": "A b!", "tags": ["x"], "text_clean": "a b!"}


@pytest.mark.parametrize(
    ("text", "now", "at_first"),
    [
        ("क, की किताब।", "का, की पुस्तक।", "का, काी कािताब।"),
        ("很bgt好", "很banget好", "很bgt好"),
        ("这个灰常好", "这个非常好", "这个灰常好"),
        ("อร่อยจุงเบย จุงู", "อร่อยจังเบย จุงู", "อร่อยจุงเบย จุงู"),
    ],
)
def test_words_in_every_script_and_a_first_recipe_as_it_was(text, now, at_first):
    slang = {"क": "का", "किताब": "पुस्तक", "bgt": "banget", "灰常": "非常", "จุง": "จัง"}
    saved = Recipe(["slang"], slang=slang).to_dict()
    assert Recipe.from_dict(saved)([text]) == [now]
    del saved["version"]
    assert pickle.loads(pickle.dumps(Recipe.from_dict(saved)))([text]) == [at_first]
    with pytest.raises(GluError, match="newer"):
        Recipe.from_dict(saved | {"version": 3})
