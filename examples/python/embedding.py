"""An `embed` function for a pool, on all-MiniLM-L6-v2 (90 MB, downloaded on first use).

It needs `pip install onnxruntime 'tokenizers>=1' huggingface_hub numpy`.
"""

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
tokenizer = Tokenizer.from_pretrained(MODEL).compile()
model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(texts: list[str]) -> list[list[float]]:
    vectors = []
    for text in texts:
        ids = np.array([tokenizer.encode(text, padding=None).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors.append(model.run(None, inputs)[0][0].mean(axis=0).tolist())
    return vectors
