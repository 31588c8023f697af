"""Text vectors from any Hugging Face encoder: the mean of its last layer over a text's real tokens."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from glu_fast._support.progress import track
from glu_serving.errors import GluError
from glu_serving.manifest import Manifest, WindowRule
from glu_serving.windows import Windower

from .hardware import choose_device, choose_precision, tensors
from .models.encoder import load_config, load_tokenizer, loading, token_limit

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Embedder:
    """Embeds texts in batches of like length. A text longer than the model's input is read whole, in windows."""

    def __init__(
        self, name: str, device: str = "auto", precision: str = "auto", trust_remote_code: bool = False
    ) -> None:
        self._device = torch.device(choose_device(device))
        dtype = _DTYPES[choose_precision(precision, self._device.type)]
        with loading(name):
            config = load_config(name, trust_remote_code)
            tokenizer = load_tokenizer(name, config, trust_remote_code)
            model = transformers.AutoModel.from_pretrained(name, config=config, trust_remote_code=trust_remote_code)
        self._model = (model.get_encoder() if config.is_encoder_decoder else model).to(self._device, dtype).eval()
        window = WindowRule(min(512, token_limit(model)))
        manifest = Manifest(("unused",), (0.5,), window=window, pad_id=tokenizer.pad_token_id)
        self._windower = Windower(tokenizer.backend_tokenizer, manifest)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """A unit-length float32 row for each text."""
        windows = self._windower(texts)
        batches = list(windows.batches(16_384 if self._device.type == "cuda" else 1024))
        sums, owners = np.zeros((len(texts), self._model.config.hidden_size), np.float32), windows.owners
        for rows in track(batches, "Embedding", len(batches)):
            batch = tensors(windows, rows, self._device)
            mask = batch["attention_mask"]
            states = self._model(input_ids=batch["input_ids"], attention_mask=mask).last_hidden_state
            np.add.at(sums, owners[rows], (mask[:, None].float() @ states.float())[:, 0].cpu().numpy())
        if not np.isfinite(sums).all():
            raise GluError("The model's vectors are not numbers. Use --precision fp32.")
        return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)
