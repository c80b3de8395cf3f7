"""Embeds sentences with all-MiniLM-L6-v2. It needs `pip install huggingface_hub tokenizers`."""

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tilewright as tw

MODEL = "Xenova/all-MiniLM-L6-v2"
model = tw.compile(hf_hub_download(MODEL, "onnx/model.onnx"))
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.enable_padding()
batch = tokenizer.encode_batch(["A man plays guitar.", "Someone makes music.", "Rates rose again."])
ids, mask = np.array([x.ids for x in batch]), np.array([x.attention_mask for x in batch])
tokens = model(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
vectors = (tokens * mask[..., None]).sum(axis=1)
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
print(np.round(vectors @ vectors.T, 3))  # how alike each two sentences are
