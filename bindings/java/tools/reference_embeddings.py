"""Prints sentence_transformers.json, the vectors that the embedding test expects. Needs sentence-transformers."""

import json

from sentence_transformers import SentenceTransformer

TEXTS = [
    "Hi",
    "The spindle turns.",
    "The spindle turns slowly today.",
    "A weaver draws wool into thread, and winds it on a stick.",
    "Crème brûlée, 東京 and 😀 on one\tline\n",
    "if (x[i] >= 0.5f) return -1;",
    " ".join(f"Turn {number} follows turn {number - 1}." for number in range(1, 60)),
]

if __name__ == "__main__":
    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(TEXTS)
    rows = [
        json.dumps({"text": text, "vector": [round(float(x), 6) for x in vector]}, separators=(",", ":"))
        for text, vector in zip(TEXTS, vectors, strict=True)
    ]
    print("[" + ",\n".join(rows) + "]")
