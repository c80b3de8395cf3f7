"""Real models as ONNX files, and real inputs for them.

Each is fetched, or exported from its published weights, into the user's cache folder once. Its
batch size and lengths are named symbols. `python -m bench.models` prepares all and prints them.
"""

import functools
import itertools
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Feed = dict[str, np.ndarray]

REPOSITORIES = {
    "minilm": "Xenova/all-MiniLM-L6-v2",
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "distilgpt2": "distilbert/distilgpt2",
    "vit": "google/vit-base-patch16-224",
}

IMAGE_SIDE = 224
GPT_LAYERS, GPT_HEADS, GPT_HEAD_WIDTH = 6, 12, 64
CACHE_PARTS = [f"{layer}.{part}" for layer in range(GPT_LAYERS) for part in ("key", "value")]

SENTENCES = (
    "The ferry left the harbour an hour before the storm reached the coast.",
    "A compiler turns a program into instructions that a processor can run.",
    "She planted tomatoes and basil along the sunny wall of the garden.",
    "Prices rose more slowly last year than the central bank had expected.",
    "The orchestra tuned its instruments while the audience found their seats.",
    "Glaciers carve deep valleys as they creep down from the mountains.",
    "He missed the last train and had to walk home through the rain.",
)


def _export_classifier(model: Any, path: Path, dynamo: bool) -> None:
    import torch

    sizes: dict[str, Any] = (
        {"dynamic_shapes": ({0: "batch"},), "verbose": False}
        if dynamo
        else {"dynamic_axes": {"pixel_values": {0: "batch"}, "logits": {0: "batch"}}}
    )
    torch.onnx.export(
        model.eval(),
        (torch.zeros(2, 3, IMAGE_SIDE, IMAGE_SIDE),),
        path,
        input_names=["pixel_values"],
        output_names=["logits"],
        dynamo=dynamo,
        **sizes,
    )


def _export_decoder(repository: str, path: Path) -> None:
    import torch
    import transformers

    class WithFlatCache(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.AutoModelForCausalLM.from_pretrained(repository)

        def forward(self, ids: Any, mask: Any, positions: Any, past: list[Any]) -> tuple[Any, ...]:
            cache = transformers.DynamicCache()
            for layer in range(GPT_LAYERS):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            logits = self.model(
                ids, attention_mask=mask, position_ids=positions, past_key_values=cache
            ).logits
            return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    ids, mask, positions = (torch.ones(2, length, dtype=torch.int64) for length in (3, 8, 3))
    past = [torch.zeros(2, GPT_HEADS, 5, GPT_HEAD_WIDTH) for _ in CACHE_PARTS]
    new, whole = {0: "batch", 1: "length"}, {0: "batch", 1: "total_length"}
    torch.onnx.export(
        WithFlatCache().eval(),
        (ids, mask, positions, past),
        path,
        input_names=["input_ids", "attention_mask", "position_ids"]
        + [f"past_key_values.{part}" for part in CACHE_PARTS],
        output_names=["logits"] + [f"present.{part}" for part in CACHE_PARTS],
        dynamic_shapes=(new, whole, new, [{0: "batch", 2: "past_length"}] * len(past)),
        dynamo=True,
        verbose=False,
    )


def torch_model(name: str) -> Any:
    """MiniLM or a ResNet, for inference. It takes its inputs in the order of inputs_of()."""
    if name == "minilm":
        import transformers

        return transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    import timm

    return timm.create_model(f"hf_hub:{REPOSITORIES[name]}", pretrained=True).eval()


def _write(name: str, path: Path) -> None:
    """PyTorch has two exporters, which spell things differently. Each writes two of the models."""
    repository = REPOSITORIES[name]
    if name == "minilm":
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), path)
    elif name == "distilgpt2":
        _export_decoder(repository, path)
    elif name == "vit":
        import transformers

        model = transformers.ViTForImageClassification.from_pretrained(repository)
        _export_classifier(model, path, dynamo=False)
    else:
        _export_classifier(torch_model(name), path, dynamo=name == "resnet50")


def path_of(name: str) -> Path:
    """Any external weights lie beside it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "tilewright-dev" / "models"
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            _write(name, Path(drafts, path.name))
            for draft in sorted(Path(drafts).iterdir(), reverse=True):  # the model itself last
                draft.replace(folder / draft.name)
    return path


@functools.cache
def _tokenizer(name: str) -> Any:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    return Tokenizer.from_file(hf_hub_download(REPOSITORIES[name], "tokenizer.json"))


def _encode(name: str, batch: int, length: int, sentences_in_row: list[int]) -> Feed:
    tokenizer = _tokenizer(name)
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length)
    texts = [
        " ".join(itertools.islice(itertools.cycle(SENTENCES), row, row + count))
        for row, count in zip(range(batch), itertools.cycle(sentences_in_row))
    ]
    rows = tokenizer.encode_batch(texts)
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
    }


def _sentences(batch: int, length: int) -> Feed:
    """Every other row ends in padding."""
    feed = _encode("minilm", batch, length, [length, max(length // 24, 1)])
    return feed | {"token_type_ids": np.zeros_like(feed["input_ids"])}


def _continuation(batch: int, length: int, past: int) -> Feed:
    """The cache is the one that ONNX Runtime computes for the first `past` tokens."""
    total = past + length
    text = _encode("distilgpt2", batch, total, [total])
    cache = [np.zeros((batch, GPT_HEADS, 0, GPT_HEAD_WIDTH), np.float32)] * len(CACHE_PARTS)
    if past:
        import onnxruntime

        session = onnxruntime.InferenceSession(path_of("distilgpt2"))
        cache = session.run(None, _continuation(batch, past, 0))[1:]
    return {
        "input_ids": text["input_ids"][:, past:].copy(),
        "attention_mask": text["attention_mask"],
        "position_ids": np.tile(np.arange(past, total), (batch, 1)),
    } | {f"past_key_values.{part}": array for part, array in zip(CACHE_PARTS, cache, strict=True)}


def _photographs(name: str, batch: int) -> Feed:
    """Crops of the portrait of Grace Hopper that comes with Matplotlib."""
    from matplotlib import cbook
    from PIL import Image

    portrait = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    margins = np.linspace(0, portrait.width / 3, batch).tolist()
    crops = [
        portrait.resize((IMAGE_SIDE, IMAGE_SIDE), box=(m, m, portrait.width, portrait.width))
        for m in margins
    ]
    mean, spread = (0.5, 0.5) if name == "vit" else ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    pixels = (np.stack(crops) / 255 - mean) / spread
    return {"pixel_values": np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)}


def inputs_of(name: str, batch: int, length: int = 1, past: int = 0) -> Feed:
    """By name, in the model's order. Text has `length` tokens, after `past` that are cached."""
    if name == "minilm":
        return _sentences(batch, length)
    if name == "distilgpt2":
        return _continuation(batch, length, past)
    return _photographs(name, batch)


@dataclass(frozen=True)
class Case:
    """A model with the sizes of its inputs."""

    model: str
    batch: int
    length: int = 0
    past: int = 0

    @property
    def name(self) -> str:
        tokens = f"×{self.length}" if self.length else ""
        return f"{self.model} {self.batch}{tokens}" + (f" after {self.past}" if self.past else "")

    def inputs(self) -> Feed:
        return inputs_of(self.model, self.batch, self.length, self.past)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or REPOSITORIES:
        print(path_of(chosen), flush=True)
