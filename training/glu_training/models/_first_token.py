"""A faster forward pass for BERT and its relatives, over the very same weights.

The classifier reads only the first token, so the last layer computes only that one. On a CPU, drawing dropout masks
costs as much as the matrix products, so masks are cut from one long mask that is drawn once.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_MASK_SIZE = 2**22


def supports(model: Any) -> bool:
    """Whether `first_token_logits` computes what this transformers classifier does."""
    config = model.config
    return (
        type(model).__module__.startswith("transformers.")
        and config.model_type in ("bert", "roberta", "xlm-roberta", "camembert")
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
    )


def first_token_logits(model: Any, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None) -> Tensor:
    """The logits of `model(...)`."""
    base, config = model.base_model, model.config
    rate, attention_rate = (
        (config.hidden_dropout_prob, config.attention_probs_dropout_prob) if model.training else (0, 0)
    )
    base.embeddings.dropout.eval()  # the next line does its job
    states = _dropout(base.embeddings(input_ids=input_ids, token_type_ids=token_type_ids), rate)
    visible = attention_mask.bool()[:, None, None, :]
    for layer in base.encoder.layer:
        wanted = states[:, :1] if layer is base.encoder.layer[-1] else states
        attended = _attend(layer.attention.self, wanted, states, visible, attention_rate)
        states = _add_and_norm(layer.attention.output, attended, wanted, rate)
        states = _add_and_norm(layer.output, layer.intermediate(states), states, rate)
    with torch.autocast(states.device.type, enabled=False):  # rounded logits would tie at the thresholds
        states = states.float()
        return model.classifier(model.dropout(base.pooler(states)) if config.model_type == "bert" else states)


def _attend(attention: Any, wanted: Tensor, states: Tensor, visible: Tensor, rate: float) -> Tensor:
    query, key, value = (
        project(source).unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2)
        for project, source in ((attention.query, wanted), (attention.key, states), (attention.value, states))
    )
    if rate and states.is_cpu:  # the fused kernel has no dropout on a CPU
        scores = (query * query.shape[3] ** -0.5) @ key.transpose(2, 3)
        mixed = _dropout(scores.masked_fill_(~visible, -torch.inf).softmax(3), rate) @ value
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value, visible, rate)
    return mixed.transpose(1, 2).flatten(2)


def _add_and_norm(output: Any, inner: Tensor, residual: Tensor, rate: float) -> Tensor:
    return output.LayerNorm(_dropout(output.dense(inner), rate) + residual)


def _dropout(values: Tensor, rate: float) -> Tensor:
    if not rate or not values.is_cpu:
        return functional.dropout(values, rate) if rate else values
    shape = values.shape
    while shape.numel() > _MASK_SIZE:  # long windows share one mask
        shape = shape[1:]
    start = int(torch.randint(_MASK_SIZE, ()))
    return values * _long_mask(rate, values.dtype)[start : start + shape.numel()].view(shape)


@cache
def _long_mask(rate: float, dtype: torch.dtype) -> Tensor:
    kept = torch.rand(2 * _MASK_SIZE, generator=torch.Generator().manual_seed(0)) >= rate
    return (kept / (1 - rate)).to(dtype)
