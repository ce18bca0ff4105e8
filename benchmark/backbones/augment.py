"""Random views of a whole batch at once, on the device."""

import torch
from torch import Tensor
from torch.nn import functional

from benchmark.core.recipe import Recipe


def as_floats(pixels: Tensor) -> Tensor:
    """Bytes [n, side, side, channels] as [n, channels, side, side] in 0..1, channels last in memory."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def crop(images: Tensor, size: int) -> Tensor:
    start = (images.shape[-1] - size) // 2
    return images[..., start : start + size, start : start + size]


def random_view(images: Tensor, recipe: Recipe, rng: torch.Generator) -> Tensor:
    """One affine warp for each image, which also crops it to the network's size."""
    if recipe.augment == "none":
        # The images have another side than the recipe only under `train_sizes`.
        return crop(functional.interpolate(images, recipe.side, mode="bilinear"), recipe.size)
    count, channels = images.shape[:2]

    def uniform(limit: float, *shape: int) -> Tensor:
        return (torch.rand(count, *shape, generator=rng, device=images.device) * 2 - 1) * limit

    def recoloured(images: Tensor) -> Tensor:
        grey = images.mean(1, keepdim=True)
        return torch.lerp(grey, images, 1 + uniform(0.3, 1, 1, 1)) * (1 + uniform(0.25, 1, 1, 1))

    def warped(images: Tensor, linear: Tensor, shift: Tensor, padding: str) -> Tensor:
        warp = torch.cat([linear, shift[..., None]], dim=-1)
        grid = functional.affine_grid(warp, [count, channels, recipe.size, recipe.size], align_corners=False)
        return functional.grid_sample(images, grid, padding_mode=padding, align_corners=False)

    def placed(extent: Tensor, least_shift: float) -> tuple[Tensor, Tensor]:
        shift = uniform(1, 2) * (1 - extent).clamp(min=least_shift)
        extent[:, 0] *= torch.where(uniform(1) < 0, -1, 1)
        return extent.diag_embed(), shift

    if recipe.augment == "drawing":
        return warped(images, torch.eye(2, device=images.device) + uniform(0.2, 2, 2), uniform(0.12, 2), "border")
    if recipe.least_crop is None:
        # Large pictures can spare more: down to a quarter of the area, against two thirds.
        zoom = 0.75 + uniform(0.25, 1) if recipe.size > 128 else 0.92 + uniform(0.12, 1)
        place = placed(zoom * uniform(0.08, 2).exp(), 0.16)
        return warped(recoloured(images), *place, "reflection")
    zoom = (1 + recipe.least_crop) / 2 + uniform((1 - recipe.least_crop) / 2, 1)
    images = recoloured(warped(images, *placed((zoom * uniform(0.14, 2).exp()).clamp(max=1), 0.08), "reflection"))
    return torch.lerp(images.mean((1, 2, 3), keepdim=True), images, 1 + uniform(0.25, 1, 1, 1))
