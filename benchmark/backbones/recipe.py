"""How a data set's pixels are prepared and its backbone is trained."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

ARCHITECTURES = {
    "conv4": "Four blocks of 64 filters, flattened",
    "resnet10": "The paper's backbone; 512 features",
    "resnet12": "The few-shot literature's wide ResNet; 640 features",
    "resnet18": "512 features",
    "resnet50": "The paper's deeper backbone; 2,048 features",
}

#: Conv-4's features grow with the image, so it gets images no larger than this unless the user says so.
CONV4_SIZE = 84


@dataclass(frozen=True)
class Recipe:
    """Each field is a `--set backbone.KEY=VALUE`. Pretrained backbones use only `fit` and `views`."""

    #: Side of the network's input, in pixels.
    size: Annotated[int, Field(ge=16, le=1024)] = 84
    #: `crop` keeps proportions, `stretch` keeps everything, `aligned` is Meta-Dataset's stretch.
    fit: Literal["crop", "stretch", "aligned"] = "crop"
    #: The central share of the fitted square that is seen at test time.
    centre: Annotated[float, Field(ge=0.5, le=1)] = 1.0
    grey: bool = False
    #: Photos are mirrored and recoloured; drawings are turned and sheared.
    augment: Literal["photo", "drawing", "none"] = "photo"
    epochs: NonNegativeInt = 30
    batch: Annotated[int, Field(ge=2)] = 128
    rate: PositiveFloat = 0.1
    weight_decay: NonNegativeFloat = 5e-4
    #: `steps` divides the rate by 10 after each third of training.
    schedule: Literal["cosine", "steps"] = "cosine"
    #: With `cosine`, the features are the centred, unit-length vectors that the classifier saw.
    head: Literal["linear", "cosine"] = "linear"
    #: Weights of Hariharan and Girshick's two feature penalties.
    sgm: NonNegativeFloat = 0.0
    l2: NonNegativeFloat = 0.0
    #: Weight of the loss for telling which quarter turn an image was given.
    rotation: NonNegativeFloat = 0.0
    #: Features are the mean over this many views of each image.
    views: Annotated[int, Field(ge=1, le=10)] = 1
    seed: int = 0

    @property
    def side(self) -> int:
        """Side of the decoded square."""
        return round(self.size / self.centre)
