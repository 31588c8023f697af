"""Rewriting many texts by rewriting each distinct token once. A token is a run of bytes between ASCII white space."""

from __future__ import annotations

import numpy as np

from .hashing import mix
from .intrinsics import load_word, nonzero_bytes, trailing_zeros
from .jit import kernel

u64 = np.uint64
_FIRST_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], u64)
_SPACE, _LINE_FEED = 32, 10


@kernel
def token_edges(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The texts with a space after each, every token's start and end there, and each text's first token."""
    n_rows = len(offsets) - 1
    length = offsets[-1] - offsets[0] + n_rows
    text, solid = np.full(length + 72, _SPACE, np.uint8), np.empty(length + 72, np.uint8)
    for row in range(n_rows):
        to = offsets[row] - offsets[0] + row
        for step in range(offsets[row + 1] - offsets[row]):
            text[u64(to + step)] = data[u64(offsets[row] + step)]
    for at in range(len(text)):
        solid[at] = (text[at] != _SPACE) & ((text[at] < 9) | (text[at] > 13))
    edges, count, carry = np.empty(length + 1, np.int32), 0, u64(0)
    for block in range(0, length + 1, 64):
        inside = nonzero_bytes(solid, block)
        changes = inside ^ (inside << u64(1) | carry)
        carry = inside >> u64(63)
        while changes:
            edges[u64(count)] = block + trailing_zeros(changes)
            count += 1
            changes &= changes - u64(1)
    firsts, token = np.empty(n_rows + 1, np.int64), 0
    for row in range(n_rows + 1):
        while 2 * token < count and edges[u64(2 * token)] < offsets[row] - offsets[0] + row:
            token += 1
        firsts[row] = token
    return text, edges[:count], firsts


@kernel
def distinct_tokens(text: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each token's id, and the distinct tokens in id order, one a line. Tokens share an id only if they are equal."""
    n_tokens = len(edges) // 2
    ids, keys, starts = np.empty(n_tokens, np.int32), np.empty(n_tokens, u64), np.empty(n_tokens + 1, np.int32)
    lines, starts[0] = np.empty(len(text), np.uint8), 0
    token, count, size = np.int64(0), np.int64(0), 1 << 16
    while token < n_tokens:
        slots = np.zeros(size, np.int32)  # id + 1; at most a quarter full, and small enough to stay in the cache
        token, count = _number(text, edges, token, ids, slots, keys, starts, lines, count)
        size *= 8
    return ids, lines[: starts[count]]


@kernel(_nrt=False)
def _number(
    text: np.ndarray,
    edges: np.ndarray,
    first: int,
    ids: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    starts: np.ndarray,
    lines: np.ndarray,
    count: int,
) -> tuple[int, int]:
    """Give ids from token `first` on, until the empty `slots` fill up. Returns the next token and the ids in use."""
    mask = u64(len(slots) - 1)
    for known in range(count):
        slot = keys[known] & mask
        while slots[slot]:
            slot = (slot + u64(1)) & mask
        slots[slot] = known + 1
    for token in range(first, len(ids)):
        at = np.int64(edges[u64(2 * token)])
        length = edges[u64(2 * token + 1)] - at
        key = u64(length)
        for step in range(0, length, 8):
            key = mix(key, load_word(text, at + step) & _FIRST_BYTES[u64(min(length - step, 8))])
        slot = key & mask
        while slots[slot]:
            other = np.int64(starts[u64(slots[slot] - 1)])
            difference = u64(starts[u64(slots[slot])] - other - 1 != length)
            for step in range(0, 0 if difference else length, 8):
                bits = load_word(text, at + step) ^ load_word(lines, other + step)
                difference |= bits & _FIRST_BYTES[u64(min(length - step, 8))]
            if not difference:
                break
            slot = (slot + u64(1)) & mask
        if not slots[slot]:
            if 4 * count >= len(slots):
                return token, count
            for step in range(length):
                lines[u64(starts[count] + step)] = text[u64(at + step)]
            lines[starts[count] + length] = _LINE_FEED
            keys[count], starts[count + 1], slots[slot] = key, starts[count] + length + 1, count + 1
            count += 1
        ids[u64(token)] = slots[slot] - 1
    return len(ids), count


@kernel
def join_tokens(lines: np.ndarray, ids: np.ndarray, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes and offsets of texts in which token i is the words of line `ids[i]`, with one space between words.

    A space comes before every line feed.
    """
    words, starts = np.zeros(len(lines) + 16, np.uint8), np.zeros(len(ids) + 1, np.int64)
    to, line = 0, 0
    for byte in lines:  # each word keeps one space after it
        if byte == _LINE_FEED:
            line += 1
            starts[line] = to
        elif byte != _SPACE or (to and words[to - 1] != _SPACE):
            words[to] = byte
            to += 1
    total = 0
    for one in ids:
        total += starts[u64(one + 1)] - starts[u64(one)]
    data, offsets = np.empty(total + 16, np.uint8), np.zeros(len(firsts), np.int64)
    to = 0
    for row in range(len(firsts) - 1):
        for token in range(firsts[row], firsts[row + 1]):
            at, end = starts[u64(ids[u64(token)])], starts[u64(ids[u64(token)] + 1)]
            head, tail = load_word(words, at), load_word(words, at + 8)  # most words: a fixed copy, with no branch
            for step in range(8):
                data[u64(to + step)] = head >> u64(8 * step)
            for step in range(8):
                data[u64(to + 8 + step)] = tail >> u64(8 * step)
            for step in range(16, end - at):
                data[u64(to + step)] = words[u64(at + step)]
            to += end - at
        to -= to > offsets[row]
        offsets[row + 1] = to
    return data[:to], offsets
