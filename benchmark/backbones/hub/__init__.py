"""Models in the formats of timm, open_clip and transformers, from the Hugging Face hub or from a folder."""
