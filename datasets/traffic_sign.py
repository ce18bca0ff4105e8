"""Meta-Dataset's German traffic signs, for testing only.

A class's files are runs of 30 video frames. Episodes draw rows uniformly, so that order never shows in them.
"""

from pathlib import Path

from benchmark.data.dataset import Location
from benchmark.data.download import Download
from benchmark.data.meta_dataset.photos import copy_of_files, images_in
from benchmark.data.meta_dataset.source import Official, Source
from benchmark.data.meta_dataset.source_catalog import Classes, Copy

_SIGNS = """
speed limit (20km/h); speed limit (30km/h); speed limit (50km/h); speed limit (60km/h); speed limit (70km/h);
speed limit (80km/h); end of speed limit (80km/h); speed limit (100km/h); speed limit (120km/h); no passing;
no passing for vehicles over 3.5 metric tons; right-of-way at the next intersection; priority road; yield; stop;
no vehicles; vehicles over 3.5 metric tons prohibited; no entry; general caution; dangerous curve to the left;
dangerous curve to the right; double curve; bumpy road; slippery road; road narrows on the right; road work;
traffic signals; pedestrians; children crossing; bicycles crossing; beware of ice/snow; wild animals crossing;
end of all speed and passing limits; turn right ahead; turn left ahead; ahead only; go straight or right;
go straight or left; keep right; keep left; roundabout mandatory; end of no passing;
end of no passing by vehicles over 3.5 metric tons
"""
_OFFICIAL = Official(
    "traffic_sign",
    (0, 0, 43),
    39_209,
    "aec99fd3470aba95",
    prompt='a photo of a "{}" traffic sign.',
    names=[name.strip() for name in _SIGNS.split(";")],
)
_ARCHIVE = Download(
    "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370/GTSRB_Final_Training_Images.zip",
    "md5:f33fd80ac59bff73c82d25ab499e03a3",
    unpacks_to="GTSRB",
)
_IMAGES = "Final_Training/Images"


def find(location: Location) -> Path | None:
    return location.find(("traffic_sign/GTSRB", "traffic_sign", "GTSRB", "gtsrb/GTSRB"), f"{_IMAGES}/000[0-9][0-9]/")


def read(folder: Path, location: Location) -> Copy:
    """The download has no names for its classes, so they go by their numbers."""
    classes = Classes(tuple(f"{number:02d}" for number in range(sum(_OFFICIAL.counts))), _OFFICIAL.counts)
    by_class = [images_in(folder / _IMAGES / name.zfill(5)) for name in classes.names]
    return copy_of_files(classes, by_class, location.cache)


DATASETS = [
    Source(_OFFICIAL, find, read, _ARCHIVE.url, f"GTSRB/{_IMAGES}/<NNNNN>/*.ppm", lambda: [_ARCHIVE]).dataset(
        "GTSRB: 43 German traffic signs, for testing only",
        licence="Free to use",
        citation="Stallkamp et al., The German Traffic Sign Recognition Benchmark, 2011",
        version=1,
    )
]
