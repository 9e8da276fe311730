"""Puts all-MiniLM-L6-v2 (Apache-2.0), as ONNX and with its tokenizer, into a folder: fetch_model.py FOLDER."""

import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

FILES = [
    ("sentence-transformers/all-MiniLM-L6-v2", "sentence_bert_config.json"),
    ("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json"),
    ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
]

if __name__ == "__main__":
    for repository, name in FILES:
        target = Path(sys.argv[1], name)
        target.parent.mkdir(parents=True, exist_ok=True)
        # The model comes last and appears whole, so that its presence says that all is there.
        shutil.copyfile(hf_hub_download(repository, name), target.with_suffix(".part")).rename(target)
