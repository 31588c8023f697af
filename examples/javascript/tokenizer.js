// The ids that Python gets from a tokenizer.json.
//
// @huggingface/tokenizers is a separate implementation of the Python library, and on a few texts the two disagree.
// This file mends those differences for BERT's and the multilingual tokenizers, and refuses what is left.

import { BertNormalizer, Tokenizer } from "@huggingface/tokenizers";

const KNOWN = [
  /^(Lowercase )?(NFC )?BertNormalizer BertPreTokenizer WordPiece$/,
  /^(Lowercase )?(NFC )?Precompiled WhitespaceSplit Metaspace Unigram$/,
];

// BERT's steps in Python use older Unicode tables, which do not know these rare marks and signs as such.
const NEWER_MARKS = new RegExp(
  String.raw`(?=[\p{P}\p{M}\p{Cf}])[\u061d\u07fd\u0890-\u08e2\u09fd\u09fe\u0a76\u0afa-\u0aff\u0b55\u0c04\u0c3c\u0c77` +
    String.raw`\u0c84\u0d00\u0d3b\u0d3c\u0d81\u0eba\u0ece\u1734\u180f\u1885\u1886\u1abf-\u1aff\u1b4e-\u1b7f` +
    String.raw`\u1df6-\u1dfb\u2e43-\u2e7f\ua82c\ua8c5\ua8ff\ua9bd\u{10d00}-\u{1efff}]|\u166d`,
  "u",
);
const RARE_CHINESE = /[\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;

/** `encode(text)` gives a text's ids. The special tokens `before` and `after` go around each window of them. */
export function openTokenizer(settings) {
  const normalizers = steps(settings.normalizer);
  const kinds = [...normalizers, ...steps(settings.pre_tokenizer), settings.model].map((step) => step.type).join(" ");
  const addsWords = settings.added_tokens.some((token) => token.normalized || token.single_word);
  if (!KNOWN.some((known) => known.test(kinds)) || addsWords || settings.model.byte_fallback) {
    throw new Error(`This example does not implement this tokenizer: ${kinds}.`);
  }
  const tokenizer = new Tokenizer(settings, {});
  const last = normalizers.at(-1);
  const normalize = last.type === "Precompiled" ? precompiled(last.precompiled_charsmap) : bert(last);
  // Python lowers one letter at a time, so a Greek word does not get the final form of sigma.
  const lower = (text) => text.replaceAll("Σ", "σ").toLowerCase();
  const earlier = { Lowercase: lower, NFC: (text) => text.normalize("NFC") };
  const changes = [...normalizers.slice(0, -1).map((step) => earlier[step.type]), ...(last.lowercase ? [lower] : [])];
  // The space keeps a text such as "<S>" from being taken for a special token once it is lowered.
  tokenizer.normalizer = (text) => ` ${normalize(changes.reduce((changed, change) => change(changed), text))}`;
  if (settings.model.type === "Unigram") tokenizer.model.tokenize = unigram(settings.model.vocab);

  const encode = (text) => tokenizer.encode(text.toWellFormed(), { add_special_tokens: false }).ids;
  const framed = tokenizer.encode("a").ids;
  const start = framed.indexOf(encode("a")[0]);
  return { encode, before: framed.slice(0, start), after: framed.slice(start + encode("a").length) };
}

function steps(step) {
  return step?.type === "Sequence" ? (step.normalizers ?? step.pretokenizers).flatMap(steps) : step ? [step] : [];
}

function bert(settings) {
  const normalize = new BertNormalizer(settings);
  return (text) => {
    const mark = text.match(NEWER_MARKS)?.[0].codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
    if (mark) throw new Error(`This example does not implement the character U+${mark}.`);
    return normalize(settings.handle_chinese_chars ? text.replace(RARE_CHINESE, " $& ") : text);
  };
}

/** SentencePiece's normalizer: a double-array trie over UTF-8, then the replacements, each ending in a zero byte. */
function precompiled(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const trieBytes = new DataView(bytes.buffer).getUint32(0, true);
  const trie = new Uint32Array(bytes.buffer, 4, trieBytes / 4);
  const replacements = bytes.subarray(4 + trieBytes);
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];
  const children = (node) => node ^ ((trie[node] >>> 10) << ((trie[node] & 0x200) >> 6));

  function replacement(text) {
    let node = 0;
    for (const byte of encoder.encode(text)) {
      node = children(node) ^ byte;
      if (byte === 0 || (trie[node] & 0x800000ff) !== byte) return;
      if (trie[node] & 0x100) {
        const start = trie[children(node)] & 0x7fffffff;
        return decoder.decode(replacements.subarray(start, replacements.indexOf(0, start)));
      }
    }
  }

  function normalize({ segment }) {
    const whole = encoder.encode(segment).length < 6 ? replacement(segment) : undefined;
    return whole ?? Array.from(segment, (character) => replacement(character) ?? character).join("");
  }

  const segmenter = new Intl.Segmenter();
  return (text) => Array.from(segmenter.segment(text), normalize).join("").replaceAll("\x85", " ");
}

/** Splits a word into the pieces with the highest total score. Ties, as in "wkwkwk", must fall as they do in Python. */
function unigram(entries) {
  const scores = new Map(entries.map(([piece, score]) => [piece, roundedAsInPython(score)]));
  const longest = entries.reduce((most, [piece]) => Math.max(most, piece.length), 1);
  const unknown = [...scores.values()].reduce((least, score) => Math.min(least, score)) - 10;
  return (word) => {
    const characters = Array.from(word);
    const best = [{ total: 0 }]; // best[end] is the best split of the first `end` characters
    for (let start = 0; start < characters.length; start++) {
      for (let end = start + 1; end <= Math.min(start + longest, characters.length); end++) {
        const piece = characters.slice(start, end).join("");
        const score = scores.get(piece) ?? (end === start + 1 ? unknown : -Infinity);
        const total = best[start].total + score;
        if (total > (best[end]?.total ?? -Infinity)) best[end] = { total, piece, before: best[start] };
      }
    }
    const pieces = [];
    for (let split = best.at(-1); split.before; split = split.before) pieces.push(split.piece);
    return pieces.reverse();
  };
}

/** The Python library reads a decimal as its digits divided by a power of ten, which can change the last bit. */
function roundedAsInPython(score) {
  const [whole, fraction = ""] = String(score).split(".");
  return Number(whole + fraction) / Number(`1e${fraction.length}`);
}
