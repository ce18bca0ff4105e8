"""Names as a paper prints them."""

import re

from benchmark.reporting.rows import TRANSDUCTIVE, YOURS, Row

_DATASETS = {
    "aircraft": "Aircraft",
    "caltech101": "Caltech-101",
    "cifar_fs": "CIFAR-FS",
    "cu_birds": "Birds",
    "dtd": "DTD",
    "eurosat": "EuroSAT",
    "fc100": "FC100",
    "fgvc_aircraft": "FGVC-Aircraft",
    "food101": "Food-101",
    "fungi": "Fungi",
    "glyphs": "Glyphs",
    "ilsvrc_2012": "ILSVRC-2012",
    "imagenet": "ImageNet",
    "imagenet_lowshot": "ImageNet low-shot",
    "meta_dataset": "Meta-Dataset",
    "mini_imagenet": "mini-ImageNet",
    "mscoco": "MSCOCO",
    "omniglot": "Omniglot",
    "omniglot_runs": "Omniglot's 20 runs",
    "oxford_pets": "Pets",
    "quickdraw": "Quick Draw",
    "stanford_cars": "Cars",
    "sun397": "SUN397",
    "tiered_imagenet": "tiered-ImageNet",
    "tiny_imagenet": "Tiny ImageNet",
    "traffic_sign": "Traffic Signs",
    "ucf101": "UCF101",
    "vgg_flower": "Flowers",
}
_BACKBONES = {
    r"conv(\d+)": r"Conv-\1",
    r"resnet(\d+)": r"ResNet-\1",
    r"resnet(\d+)\.\w+_in1k": r"ResNet-\1 (ImageNet)",
    r"clip_vit_b(\d+)": r"CLIP ViT-B/\1",
    r"siglip_vit_b(\d+)": r"SigLIP ViT-B/\1",
    r"dinov2_vit_s(\d+)": r"DINOv2 ViT-S/\1",
    r"vit_small_patch14_dinov2\.lvd142m": "DINOv2 ViT-S/14",
}


def dataset(name: str) -> str:
    """A partial or altered copy has another name, and so never gets the benchmark's."""
    if own := re.fullmatch(r"(?:folder|features):(.+?)(?:-[0-9a-f]{6})?", name):
        return own[1].replace("_", " ") + " (own data)" * (own[1].lower().replace("-", "_") in _DATASETS)
    return _DATASETS.get(name) or name.replace("_", " ").replace(":", ": ")


def backbone(name: str) -> str:
    found = (match.expand(title) for pattern, title in _BACKBONES.items() if (match := re.fullmatch(pattern, name)))
    return next(found, name.replace("_", " "))


def metric(name: str) -> str:
    return re.sub(r"top(\d)", r"top-\1", name).replace("_", " ").capitalize()


def method(row: Row, in_full: bool = False) -> str:
    """A heading says whether it is transductive. `in_full` tells apart rows that would have one name."""
    title = row.run.about.title or row.method.replace("_", " ")
    if in_full:
        details = [row.method, *(each for each in row.qualifiers if each != TRANSDUCTIVE)]
    else:
        short = ("tuned" if each.startswith("tuned ") else each for each in row.qualifiers)
        details = [each for each in dict.fromkeys(short) if each not in (TRANSDUCTIVE, YOURS)]
    return f"{title} ({'; '.join(details)})" if details else title
