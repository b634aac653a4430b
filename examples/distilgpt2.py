"""Saves distilgpt2's logits for a few texts, and asks what PyTorch's cross-entropy loses of them in bf16 and fp32.

It downloads the model (350 MB) on its first run, and writes distilgpt2.safetensors and distilgpt2.json here.
"""

import subprocess
import sys

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
PADDING = -100

# A model is unsure of most prose, and very sure of names, boilerplate and whatever repeats.
TEXTS = [
    "The ferry left an hour late, so we sat on the quay and shared the last of the bread. My sister wanted to turn "
    "back. I said that the weather would clear by noon, although I had no reason to think so, and for once it did. On "
    "the other side of the water, a man with a van was waiting to take us up to the farm.",
    "The mayor of Los Angeles flew to New York on Tuesday, and then on to Hong Kong. According to a spokesman, she "
    "will meet officials from the United States, Saudi Arabia and the European Union, as well as the head of the World "
    "Health Organization. The Associated Press could not reach her office for comment.",
    "def area(self):\n    return self.width * self.height\n\ndef scale(self, factor):\n"
    "    self.width = self.width * factor\n    self.height = self.height * factor\n\n"
    "def move(self, dx, dy):\n    self.x = self.x + dx\n    self.y = self.y + dy\n",
    "".join(f"GET https://www.example.com/images/photo{n}.jpg 200 OK\n" for n in range(1, 8)),
]


def save_logits(path: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL, pad_token="<|endoftext|>")
    tokens = tokenizer(TEXTS, padding=True, return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(MODEL)(**tokens).logits
    targets = tokens.input_ids.masked_fill(tokens.attention_mask == 0, PADDING)
    # Each position predicts the next token.
    save_file({"logits": logits[:, :-1].contiguous(), "targets": targets[:, 1:].contiguous()}, path)


def main() -> int:
    path = "distilgpt2.safetensors"
    save_logits(path)
    check = f"check torch --op cross_entropy --dtype bf16,fp32 --inputs {path} --targets {path}"
    options = f"--set ignore_index={PADDING} --adam-eps 1e-8 --json distilgpt2.json"
    status = subprocess.run([sys.executable, "-m", "ulpgate", *check.split(), *options.split()]).returncode
    return 0 if status == 1 else status  # 1 is for findings, which are what it is here to show


if __name__ == "__main__":
    sys.exit(main())
