"""The user's own embeddings, in a table."""

from dataclasses import replace

from benchmark.data import own
from benchmark.data.catalog import DECLARED, Catalog
from benchmark.data.dataset import Dataset, Location
from benchmark.data.formats import table
from benchmark.data.formats.table_files import TableFile
from benchmark.errors import MissingData


def load(location: Location) -> Catalog:
    path, options = location.features, location.options
    if path is None:
        raise MissingData("--dataset features needs --features FILE: a table of embeddings, such as .npz or CSV.")
    rows = TableFile(path, options, location.cache)
    name = f"features:{path.stem}"
    catalog = own.own_catalog(
        name, rows.classes, rows.sizes, rows, rows.content, options, rows.placed, rows.sides, location.tested_only
    )
    assert catalog.split is not None
    rows.backbone = options["backbone"]
    rows.declare(options["trained_on"], tuple(rows.classes[number] for number in catalog.split.train))
    return replace(catalog, names=rows.names, notes=catalog.notes + rows.notes)


DATASETS = [
    Dataset(
        "features",
        "Your own embeddings: --features FILE, as CSV, Parquet, .npz, .pt and others",
        load,
        protocols=("episodic", "lowshot", "variable", "kshot"),
        backbone="imported",
        options={**own.OPTIONS, **table.OPTIONS, **DECLARED},
        licence="Yours",
        citation="None: the data is yours",
        version=1,
    )
]
