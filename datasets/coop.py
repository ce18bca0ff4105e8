"""Nine of CoOp's eleven data sets. `dtd` and `vgg_flower` are also Meta-Dataset's, and have their own files."""

from pathlib import Path

from benchmark.data import ilsvrc
from benchmark.data.coop import CoopSet, Entry, Lists
from benchmark.data.download import Download
from benchmark.data.names import SPLITS
from benchmark.data.reading import read_lines, reading

_PHOTO = ("a photo of a {}.",)
_VGG = "https://www.robots.ox.ac.uk/~vgg/data"
# The seven that CLIP's authors kept of their eighty, as Tip-Adapter uses them.
_IMAGENET_PROMPTS = (
    *("itap of a {}.", "a bad photo of the {}.", "a origami {}.", "a photo of the large {}."),
    *("a {} in a video game.", "art of the {}.", "a photo of the small {}."),
)


def _aircraft_lists(images: Path) -> Lists:
    labels = {name: label for label, name in enumerate(read_lines(images.parent / "variants.txt"))}
    lists = {}
    for side in SPLITS:
        with reading(path := images.parent / f"images_variant_{side}.txt"):
            pairs = (line.split(" ", 1) for line in read_lines(path))
            lists[side] = [Entry(f"{image}.jpg", labels[name], name) for image, name in pairs]
    return lists


def _imagenet_lists(tree: Path) -> Lists:
    """Its validation images are the test side."""
    found = {"train": ilsvrc.training_images(tree), "val": {}, "test": ilsvrc.validation_images(tree)}
    wnids, start = sorted(found["train"]), len(str(tree / "x")) - 1
    return {
        side: [Entry(path[start:], label, wnid) for label, wnid in enumerate(wnids) for path in images.get(wnid, ())]
        for side, images in found.items()
    }


DATASETS = [
    CoopSet(
        "caltech101",
        100,
        (4128, 1649, 2465),
        _PHOTO,
        "Caltech101",
        ("caltech101/101_ObjectCategories", "caltech-101/101_ObjectCategories"),
        "accordion/image_*.jpg",
        download=Download(
            "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip?download=1",
            "sha256:331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91",
            unpacks_to="101_ObjectCategories",
            inner="caltech-101/101_ObjectCategories.tar.gz",
        ),
    ).dataset(
        "Caltech-101: 100 kinds of object, without the clutter and the second set of faces",
        licence="CC BY 4.0",
        citation="Fei-Fei, Fergus and Perona, Learning Generative Visual Models from Few Training Examples, 2004",
        version=1,
    ),
    CoopSet(
        "eurosat",
        10,
        (13_500, 5400, 8100),
        ("a centered satellite photo of {}.",),
        "EuroSAT",
        ("eurosat/2750", "eurosat/EuroSAT_RGB", "EuroSAT_RGB"),
        "AnnualCrop/AnnualCrop_*.jpg",
        download=Download(
            "https://huggingface.co/datasets/torchgeo/eurosat/resolve/c877bcd43f099cd0196738f714544e355477f3fd/EuroSAT.zip",
            "md5:c8fa014336c82ac7804f0398fcb19387",
            unpacks_to="2750",
        ),
    ).dataset(
        "EuroSAT: satellite images of 10 kinds of land",
        licence="MIT",
        citation="Helber et al., EuroSAT: A Novel Dataset and Deep Learning Benchmark for Land Use and Land Cover "
        "Classification, 2019",
        version=1,
    ),
    CoopSet(
        "oxford_pets",
        37,
        (2944, 736, 3669),
        ("a photo of a {}, a type of pet.",),
        "OxfordPets",
        ("oxford_pets/images", "oxford-iiit-pet/images"),
        "Abyssinian_*.jpg",
        download=Download(f"{_VGG}/pets/data/images.tar.gz", "md5:5c4f3ee8e5d25df40f4fd59a7f44e54c", "images"),
    ).dataset(
        "Oxford-IIIT Pet: 37 breeds of cat and dog",
        licence="CC BY-SA 4.0",
        citation="Parkhi et al., Cats and Dogs, 2012",
        version=1,
    ),
    CoopSet(
        "stanford_cars",
        196,
        (6509, 1635, 8041),
        _PHOTO,
        "StanfordCars",
        ("stanford_cars",),
        "cars_train/*.jpg",
        origin="a copy of cars_train.tgz and cars_test.tgz (Stanford no longer serves them)",
    ).dataset(
        "Stanford Cars: 196 models of car",
        licence="For research",
        citation="Krause et al., 3D Object Representations for Fine-Grained Categorization, 2013",
        version=1,
    ),
    CoopSet(
        "ucf101",
        101,
        (7639, 1898, 3783),
        ("a photo of a person doing {}.",),
        "UCF101",
        ("ucf101/UCF-101-midframes",),
        "Apply_Eye_Makeup/*.jpg",
        origin="UCF-101-midframes.zip by the link in DATASETS.md of github.com/KaiyangZhou/CoOp",
    ).dataset(
        "UCF101: the middle frames of videos of 101 actions",
        licence="None stated",
        citation="Soomro, Zamir and Shah, UCF101: A Dataset of 101 Human Actions Classes From Videos in The Wild, 2012",
        version=1,
    ),
    CoopSet(
        "food101",
        101,
        (50_500, 20_200, 30_300),
        ("a photo of {}, a type of food.",),
        "Food101",
        ("food101/food-101/images", "food-101/images", "food101/images"),
        "apple_pie/*.jpg",
        download=Download(
            "http://data.vision.ee.ethz.ch/cvl/food-101.tar.gz",
            "sha256:d97d15e438b7f4498f96086a4f7e2fa42a32f2712e87d3295441b2b6314053a4",
            unpacks_to="food-101",
        ),
    ).dataset(
        "Food-101: 101 dishes",
        licence="Scientific fair use; the photographs are their owners'",
        citation="Bossard, Guillaumin and Van Gool, Food-101: Mining Discriminative Components with Random Forests, "
        "2014",
        version=1,
    ),
    CoopSet(
        "sun397",
        397,
        (15_880, 3970, 19_850),
        _PHOTO,
        "SUN397",
        ("sun397/SUN397",),
        "a/abbey/sun_*.jpg",
        download=Download(
            "https://vision.princeton.edu/projects/2010/SUN/SUN397.tar.gz",
            "sha256:f404130965a7ad77bed5ececc71e720ab50f3cc1e1bb257257610d38f3b928ec",
            unpacks_to="SUN397",
        ),
    ).dataset(
        "SUN397: 397 kinds of scene, 100 photographs of each",
        licence="For research",
        citation="Xiao et al., SUN Database: Large-scale Scene Recognition from Abbey to Zoo, 2010",
        version=1,
    ),
    CoopSet(
        "fgvc_aircraft",
        100,
        (3334, 3333, 3333),
        ("a photo of a {}, a type of aircraft.",),
        _aircraft_lists,
        (
            *(f"{parent}fgvc-aircraft-2013b/data/images" for parent in ("fgvc_aircraft/", "aircraft/", "")),
            *("fgvc_aircraft/images", "aircraft/images"),
        ),
        "???????.jpg",
        download=Download(
            f"{_VGG}/fgvc-aircraft/archives/fgvc-aircraft-2013b.tar.gz",
            "sha256:e4e323d410e29f0370c81eabdcbb0e2b813acea1de22891b70b58ff41bfc9834",
            unpacks_to="fgvc-aircraft-2013b",
        ),
        namespace="aircraft",
    ).dataset(
        "FGVC-Aircraft: 100 variants, as whole photographs (`aircraft` crops them)",
        licence="For non-commercial research",
        citation="Maji et al., Fine-Grained Visual Classification of Aircraft, 2013",
        version=1,
    ),
    CoopSet(
        "imagenet",
        1000,
        (ilsvrc.TRAINING_IMAGES, 0, ilsvrc.VALIDATION_IMAGES),
        _IMAGENET_PROMPTS,
        _imagenet_lists,
        ("imagenet",),
        "train/<wnid>/*.JPEG and val/",
        origin="ILSVRC-2012 from image-net.org or Kaggle (it needs an account)",
        find=ilsvrc.find_tree,
        namespace="wordnet",
    ).dataset(
        "ILSVRC-2012 with all 1,000 classes, tested on its validation images",
        licence="ImageNet's terms of access",
        citation="Russakovsky et al., ImageNet Large Scale Visual Recognition Challenge, 2015",
        version=1,
    ),
]
