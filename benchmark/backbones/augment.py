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


def random_view(images: Tensor, recipe: Recipe, rng: torch.Generator | None) -> Tensor:
    """One affine warp for each image, which also crops it to the network's size."""
    if recipe.augment == "none":
        # The images have another side than the recipe only under `train_sizes`.
        return crop(functional.interpolate(images, recipe.side, mode="bilinear"), recipe.size)
    count, channels = images.shape[:2]

    def uniform(limit: float, *shape: int) -> Tensor:
        return (torch.rand(count, *shape, generator=rng, device=images.device) * 2 - 1) * limit

    def warped(images: Tensor, linear: Tensor, shift: Tensor, padding: str) -> Tensor:
        warp = torch.cat([linear, shift[..., None]], dim=-1)
        grid = functional.affine_grid(warp, [count, channels, recipe.size, recipe.size], align_corners=False)
        return functional.grid_sample(images, grid, padding_mode=padding, align_corners=False)

    if recipe.augment == "drawing":
        return warped(images, torch.eye(2, device=images.device) + uniform(0.2, 2, 2), uniform(0.12, 2), "border")
    # Large pictures can spare more: down to a quarter of the area, against two thirds.
    least = recipe.least_crop or (0.5 if recipe.size > 128 else 0.8)
    extent = (((1 + least) / 2 + uniform((1 - least) / 2, 1)) * uniform(0.14, 2).exp()).clamp(max=1)
    shift = uniform(1, 2) * (1 - extent).clamp(min=0.08)
    extent[:, 0] *= torch.where(uniform(1) < 0, -1, 1)
    images = warped(images, extent.diag_embed(), shift, "reflection")
    saturation, brightness, contrast = (1 + uniform(limit, 1, 1, 1) for limit in (0.3, 0.25, 0.25))
    images = torch.lerp(images.mean(1, keepdim=True), images, saturation) * brightness
    return torch.lerp(images.mean((1, 2, 3), keepdim=True), images, contrast)
