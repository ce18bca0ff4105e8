"""Meta-Dataset's fungi, from the FGVCx 2018 challenge. Species' names repeat, so classes are matched by id."""

from pathlib import Path

from pydantic import BaseModel

from benchmark.data.dataset import Location
from benchmark.data.meta_dataset.photos import copy_of_files
from benchmark.data.meta_dataset.source import Official, Source
from benchmark.data.meta_dataset.source_catalog import Classes, Copy
from benchmark.data.reading import read_json, reading

_OFFICIAL = Official("fungi", (994, 200, 200), 89_760, "f20c554697545ba9", prompt="a photo of {}, a type of fungus.")


class _Image(BaseModel):
    id: int
    file_name: str


class _Annotation(BaseModel):
    image_id: int
    category_id: int


class _Category(BaseModel):
    id: int
    name: str


class _Part(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def find(location: Location) -> Path | None:
    folder = location.find(("fungi",), "train.json")
    # Many data sets have a train.json.
    return folder if folder and (folder / "images").is_dir() else None


def read(folder: Path, location: Location) -> Copy:
    parts = {path: read_json(path, _Part) for path in (folder / "train.json", folder / "val.json")}
    species = {category.id: category.name for part in parts.values() for category in part.categories}
    names = {number: f"{number:04d}.{species.get(number, '')}" for number in range(sum(_OFFICIAL.counts))}
    classes = Classes.drawn(list(names.values()), _OFFICIAL.counts)
    by_class: dict[str, list[str]] = {name: [] for name in classes.names}
    for path, part in parts.items():
        labels = {annotation.image_id: annotation.category_id for annotation in part.annotations}
        with reading(path):
            for image in part.images:
                if (file := folder / image.file_name).is_file():
                    by_class[names[labels[image.id]]].append(str(file))
    return copy_of_files(classes, list(by_class.values()), location.cache)


DATASETS = [
    Source(
        _OFFICIAL,
        find,
        read,
        origin="fungi_train_val.tgz and train_val_annotations.tgz (github.com/visipedia/fgvcx_fungi_comp; its links "
        "are reported dead, and github.com/google-research/meta-dataset/issues/121 points to other copies)",
        layout="images/, train.json and val.json",
    ).dataset(
        "FGVCx Fungi 2018: 1,394 species",
        licence="For non-commercial research and education, under the Danish Svampe Atlas's terms; no redistribution",
        citation="Schroeder and Cui, FGVCx Fungi Classification Challenge, 2018",
        version=1,
    )
]
