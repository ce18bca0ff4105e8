"""Our features of image files are those of each library's own flow."""

import copy
import json
from pathlib import Path

import pytest
import torch
from helpers import shaken

from benchmark.backbones.hub.repository import Repository
from benchmark.backbones.pretrained import LOADING
from benchmark.errors import UserError
from benchmark.runtime.compute import choose

SENTENCES = ["a photo of a cat.", "a dog", "a photo of a dog " * 30]


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def assert_same(ours, theirs, share=0.005):
    """To within a share of how far the inputs' features are from each other. The cache holds float16."""
    assert ours.shape == theirs.shape
    assert (ours - theirs).norm() < share * (theirs - theirs.mean(0)).norm() + 5e-4 * theirs.norm()


def on_hub(address, file="config.json"):
    try:
        found = Repository(address).file(file)
    except ValueError:
        found = None
    if found is None:
        pytest.skip(f"{address} cannot be had from the hub")
    return address


def by_timm(network, pictures):
    import timm

    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=network))
    return network.eval().forward_head(
        network.forward_features(torch.stack([*map(transform, pictures)])), pre_logits=True
    )


def assert_as_open_clip(source, backbone, features, pictures):
    import open_clip

    model, _, transform = open_clip.create_model_and_transforms(source)
    assert_same(features, model.eval().encode_image(torch.stack([*map(transform, pictures)])))
    for sentences in (SENTENCES, SENTENCES[:2]):
        assert_same(backbone.encoder.text(sentences), model.encode_text(open_clip.get_tokenizer(source)(sentences)))


@pytest.mark.parametrize("crop_mode", ["center", "squash", "border"])
@pytest.mark.parametrize(("interpolation", "crop_pct"), [("bilinear", 0.9), ("bicubic", 1.0)])
def test_timm_with_its_interpolation_and_crop(
    timm_folder, pretrained, features_of, pictures, crop_mode, interpolation, crop_pct
):
    folder, network = timm_folder(
        input_size=(3, 64, 64), crop_mode=crop_mode, interpolation=interpolation, crop_pct=crop_pct
    )
    assert_same(features_of(pretrained(folder)), by_timm(network, pictures))


def test_dinov3_is_read_at_its_class_token(timm_folder, pretrained):
    folder, network = timm_folder("vit_small_patch16_dinov3", {"depth": 1})
    images = torch.rand(2, 3, 256, 256)
    assert_same(pretrained(folder).encoder.network(images), network.forward_features(images)[:, 0])


def test_only_dinov2_is_run_below_its_published_size(timm_folder, pretrained):
    assert pretrained(timm_folder("vit_small_patch14_dinov2", {"depth": 1})[0]).recipe.size == 224
    assert pretrained(timm_folder("eva02_tiny_patch14_336", {"depth": 1})[0]).recipe.size == 336


@pytest.mark.parametrize(
    ("vision", "preparation"),
    [
        ({}, {}),
        ({"pool_type": "avg"}, {"resize_mode": "squash", "interpolation": "bilinear"}),
        ({"ls_init_value": 0.5}, {"resize_mode": "longest"}),
    ],
)
def test_open_clip_with_both_towers(clip_folder, pretrained, features_of, pictures, vision, preparation):
    backbone = pretrained(folder := clip_folder(vision, **preparation))
    assert_as_open_clip(f"local-dir:{folder}", backbone, features_of(backbone), pictures)


def test_both_towers_of_a_copy_can_be_trained(clip_folder, pretrained):
    encoder = pretrained(clip_folder()).encoder
    tuned = copy.deepcopy(encoder).requires_grad_()
    with torch.enable_grad():
        (tuned(torch.rand(2, 3, 32, 32)) @ tuned.text(SENTENCES).T).sum().backward()
    for tower in (tuned.network, tuned.text):
        gradients = [layer.weight.grad for name, layer in tower.named_modules() if name.endswith(("q_proj", "v_proj"))]
        assert len(gradients) == 4
        assert all(each.any() for each in gradients)
    assert all(each.grad is None for each in encoder.parameters())


def test_weights_kept_in_bfloat16_change_neither_features_nor_board(clip_folder, pretrained):
    folder, images = clip_folder(), torch.rand(2, 3, 32, 32)
    with choose("cpu", "bfloat16").active():
        backbone = pretrained(folder)
        assert torch.bfloat16 in {each.dtype for each in backbone.embedder.parameters()}
        assert {each.dtype for each in backbone.encoder.parameters()} == {torch.float32}
        assert backbone.embedder(images).equal(backbone.encoder(images))
    assert backbone.fingerprint == pretrained(folder).fingerprint


TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY_VIT = TINY | {"image_size": 32, "patch_size": 8}
SQUASHED = {"size": {"height": 32, "width": 32}}
CROPPED = {"size": {"shortest_edge": 37}, "crop_size": {"height": 32, "width": 32}}
# transformers resizes tensors, which round a little differently from Pillow.
ROUNDING = 0.03


def saved(kind, config, processor, **preparation):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    kind = getattr(transformers, kind)
    model, processor = shaken(kind(kind.config_class(**config))).eval(), getattr(transformers, processor)(**preparation)
    model.save_pretrained("model")
    processor.save_pretrained("model")
    return model, lambda pictures: processor(images=pictures, return_tensors="pt")["pixel_values"]


@pytest.mark.parametrize(
    ("kind", "config", "processor", "preparation", "read"),
    [
        ("ViTForImageClassification", TINY_VIT, "ViTImageProcessor", SQUASHED, lambda m, x: m.vit(x)[0][:, 0]),
        ("ViTModel", TINY_VIT, "ViTImageProcessor", SQUASHED, lambda m, x: m(x)[0][:, 0]),
        ("ViTMAEModel", TINY_VIT | {"mask_ratio": 0.0}, "ViTImageProcessor", SQUASHED, lambda m, x: m(x)[0][:, 0]),
        ("Dinov2Model", TINY_VIT, "BitImageProcessor", CROPPED, lambda m, x: m(x).pooler_output),
        ("CLIPVisionModelWithProjection", TINY_VIT, "CLIPImageProcessor", CROPPED, lambda m, x: m(x).image_embeds),
        (
            "ResNetForImageClassification",
            {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
            "ConvNextImageProcessor",
            {"size": {"shortest_edge": 32}, "crop_pct": 0.875},
            lambda m, x: m.resnet(x).pooler_output.flatten(1),
        ),
    ],
)
def test_transformers_with_its_pooling(pretrained, features_of, pictures, kind, config, processor, preparation, read):
    model, prepare = saved(kind, config, processor, **preparation)
    backbone = pretrained("model")
    assert_same(features_of(backbone), read(model, prepare(pictures)), ROUNDING)
    assert not backbone.has_text_tower


@pytest.mark.parametrize(("family", "preparation"), [("CLIP", CROPPED), ("Siglip", SQUASHED)])
def test_transformers_with_both_towers(pretrained, features_of, pictures, family, preparation):
    text = TINY | {
        "vocab_size": 8,
        "max_position_embeddings": 12,
        "bos_token_id": 0,
        "pad_token_id": 1,
        "eos_token_id": 7,
    }
    model, prepare = saved(
        f"{family}Model", {"text_config": text, "vision_config": TINY_VIT}, f"{family}ImageProcessor", **preparation
    )
    import tokenizers
    import transformers

    words = ["?", "_", "a", "photo", "of", "cat", "dog", "$"]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: number for number, word in enumerate(words)}, "?"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    core.post_processor = tokenizers.processors.TemplateProcessing("$A end", special_tokens=[("end", 7)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="_")
    tokenizer.save_pretrained("model")
    tokens = tokenizer(SENTENCES, padding="max_length", max_length=12, truncation=True, return_tensors="pt")
    theirs, backbone = model(tokens["input_ids"], prepare(pictures)), pretrained("model")
    unit = torch.nn.functional.normalize
    assert_same(unit(features_of(backbone)), theirs.image_embeds, ROUNDING)
    assert_same(unit(backbone.encoder.text(SENTENCES[:2])), theirs.text_embeds[:2])
    assert_same(unit(backbone.encoder.text(SENTENCES)), theirs.text_embeds)
    assert not {*backbone.encoder.network.parameters()} & {*backbone.encoder.text.parameters()} - {
        each for name, each in backbone.encoder.named_parameters() if "logit" in name
    }


def test_a_preparation_that_we_cannot_follow_is_refused(pretrained):
    saved("ViTModel", TINY_VIT, "ViTImageProcessor", **SQUASHED, rescale_factor=1 / 127.5)
    with pytest.raises(UserError, match="does more than resize"):
        pretrained("model")


def test_weights_that_a_folder_lacks_are_not_made_up(pretrained):
    saved("ViTModel", TINY_VIT, "ViTImageProcessor", **SQUASHED)
    config = Path("model/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 2}))
    with pytest.raises(UserError, match="weights lack"):
        pretrained("model")


@pytest.mark.parametrize("through_open_clip", [False, True])
def test_a_models_own_code_is_never_run(pretrained, clip_folder, monkeypatch, through_open_clip):
    saved("ViTModel", TINY_VIT, "ViTImageProcessor", **SQUASHED)
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    Path("model/own.py").write_text(f"open({str(Path('ran').resolve())!r}, 'w')")
    Path("model/config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    if through_open_clip:
        config = json.loads((path := clip_folder() / "open_clip_config.json").read_text())
        config["model_cfg"]["text_cfg"] = {"hf_model_name": "model"}
        path.write_text(json.dumps(config))
    with pytest.raises(UserError, match="code"):
        pretrained("clip model" if through_open_clip else "model")
    assert not Path("ran").exists()


def test_the_real_clip(pretrained, features_of, pictures, golden):
    pytest.importorskip("open_clip")
    address = on_hub("timm/vit_base_patch32_clip_224.openai", "open_clip_config.json")
    backbone = pretrained("clip_vit_b32")
    features = features_of(backbone)
    assert_as_open_clip(
        f"local-dir:{Repository(address).file('open_clip_config.json').parent}", backbone, features, pictures
    )
    golden(LOADING, {"clip_vit_b32": backbone.fingerprint}, None)
    golden(LOADING, {"clip_vit_b32 features": features[:, :4].ravel().tolist()}, 0.02)
    for name in (address, f"hf-hub:{address}", "vit_base_patch32_clip_224.openai", "ViT-B-32-quickgelu:openai"):
        assert (pretrained(name).name, pretrained(name).fingerprint) == ("clip_vit_b32", backbone.fingerprint)


def test_the_real_dinov2(pretrained, features_of, pictures, golden):
    import timm

    address = on_hub("timm/vit_small_patch14_dinov2.lvd142m")
    backbone = pretrained("dinov2_vit_s14")
    overlay = {"input_size": (3, 224, 224), "file": str(Repository(address).file("model.safetensors"))}
    network = timm.create_model(address.removeprefix("timm/"), True, pretrained_cfg_overlay=overlay, img_size=224)
    assert_same(features_of(backbone), by_timm(network, pictures))
    golden(LOADING, {"dinov2_vit_s14": backbone.fingerprint}, None)
    assert pretrained(address).fingerprint == backbone.fingerprint


def test_a_real_model_of_transformers(pretrained, features_of, pictures):
    transformers = pytest.importorskip("transformers")
    backbone = pretrained(address := on_hub("facebook/dinov2-small"))
    images = transformers.AutoImageProcessor.from_pretrained(address)(images=pictures, return_tensors="pt")
    assert_same(
        features_of(backbone), transformers.AutoModel.from_pretrained(address)(**images).pooler_output, ROUNDING
    )
