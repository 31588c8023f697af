"""BERT and its relatives, rearranged so that the traced graph does no work that the logits do not need.

Padding is dropped before the dense layers and put back only for attention. The last layer computes only the first
token, which is all that the classifier reads. Both are exact.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_FAMILY = ("bert", "roberta", "xlm-roberta", "camembert", "electra", "distilbert")
_HIDDEN = -1e4  # added to a padding token's attention score: its weight becomes 0, and fp16 can hold it


def can_pack(transformer: Any) -> bool:
    """Whether `Packed` computes what this transformers classifier does."""
    config = transformer.config
    return (
        type(transformer).__module__.startswith("transformers.")
        and config.model_type in _FAMILY
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not (config.is_decoder or config.pruned_heads)
    )


class _Grid(NamedTuple):
    """Where the real tokens lie in the padded grid, which is flattened position by position.

    So the first tokens of all rows come first, and a head's tokens are evenly spaced: attention reads them in place.
    """

    cells: Tensor | None  # the cell of each real token; None if padding is kept
    tokens: Tensor | None  # the real token of each cell; for padding, any
    hidden: Tensor  # (rows x heads) x 1 x length, to add to the attention scores
    rows: int
    length: int


class Packed(nn.Module):
    """A transformers sequence classifier with the same inputs, padded on the right, and the same logits."""

    def __init__(self, transformer: Any, drop_padding: bool) -> None:
        """Dropping padding costs a little, so it is not for a graph whose batches have none."""
        super().__init__()
        self.drop_padding = drop_padding
        self.config = transformer.config
        self.transformer = transformer
        base = transformer.base_model
        layers = base.transformer.layer if self.config.model_type == "distilbert" else base.encoder.layer
        self.layers = nn.ModuleList(_Layer(layer, self.config.num_attention_heads) for layer in layers)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        base = self.transformer.base_model
        types = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        states = base.embeddings(input_ids=input_ids, **types)
        real = attention_mask.t().reshape(-1)
        hidden = (1 - attention_mask).to(states.dtype) * _HIDDEN
        rows, length = input_ids.shape
        hidden = hidden[:, None].expand(-1, self.config.num_attention_heads, -1).reshape(-1, 1, length)
        grid = _Grid(None, None, hidden, rows, length)
        if self.drop_padding:
            grid = grid._replace(cells=real.nonzero().reshape(-1), tokens=(real.cumsum(0) - 1).clamp(min=0))
        states = _take(states.transpose(0, 1).reshape(-1, int(states.shape[2])), grid.cells)
        if hasattr(base, "embeddings_project"):
            states = base.embeddings_project(states)
        for layer in self.layers:
            states = layer(states, grid, layer is self.layers[-1])
        if self.config.model_type == "distilbert":
            return self.transformer.classifier(self.transformer.pre_classifier(states).relu())
        first = states[:, None]
        return self.transformer.classifier(base.pooler(first) if self.config.model_type == "bert" else first)


class _Layer(nn.Module):
    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        if hasattr(layer, "ffn"):  # DistilBERT's names
            attention = layer.attention
            query, self.key, self.value, mix = attention.q_lin, attention.k_lin, attention.v_lin, attention.out_lin
            self.widen, self.activation, self.narrow = layer.ffn.lin1, layer.ffn.activation, layer.ffn.lin2
            self.first_norm, self.second_norm = layer.sa_layer_norm, layer.output_layer_norm
        else:
            attention, output = layer.attention.self, layer.attention.output
            query, self.key, self.value, mix = attention.query, attention.key, attention.value, output.dense
            self.widen, self.activation = layer.intermediate.dense, layer.intermediate.intermediate_act_fn
            self.narrow, self.first_norm, self.second_norm = (
                layer.output.dense,
                output.LayerNorm,
                layer.output.LayerNorm,
            )
        self.width, self.head_width = query.out_features, query.out_features // heads
        # Attention weights sum to 1, so the keys' bias cancels out and the values' bias can be added after mixing.
        with torch.no_grad():
            self.query = _linear(query.weight * self.head_width**-0.5, query.bias * self.head_width**-0.5)
            self.mix = _linear(mix.weight, mix(self.value.bias))

    def forward(self, states: Tensor, grid: _Grid, last: bool) -> Tensor:
        key, value = (self._heads(functional.linear(states, part.weight), grid) for part in (self.key, self.value))
        if last:
            states = states[: grid.rows]
        query = self.query(states).reshape(1, -1, self.head_width) if last else self._heads(self.query(states), grid)
        weights = (query.transpose(0, 1) @ key.permute(1, 2, 0) + grid.hidden).softmax(2)
        mixed = (weights @ value.transpose(0, 1)).transpose(0, 1).reshape(-1, self.width)
        states = self.first_norm(self.mix(mixed if last else _take(mixed, grid.cells)) + states)
        return self.second_norm(self.narrow(self.activation(self.widen(states))) + states)

    def _heads(self, states: Tensor, grid: _Grid) -> Tensor:
        return _take(states, grid.tokens).reshape(grid.length, -1, self.head_width)


def _take(states: Tensor, rows: Tensor | None) -> Tensor:
    return states if rows is None else states.index_select(0, rows)


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
    return layer
