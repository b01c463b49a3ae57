"""Painting the joint: fluid, menisci, cartilage and bone, on top of the surroundings."""

import torch
from torch import Tensor

from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.canvas import Canvas, mix, nest
from zoo_plugins.knee.rendering.contrast import Contrast
from zoo_plugins.knee.rendering.signals import bone_signal, cartilage_signal
from zoo_plugins.knee.rendering.surroundings import paint_surroundings
from zoo_plugins.knee.rendering.wear import Wear


def paint(c: Canvas, knee: Anatomy, signal: Contrast, wear: Wear | None) -> tuple[Tensor, Tensor]:
    """A noiseless image, and the share of each of `TISSUES` in its voxels."""
    bare, coated = knee.distances(c.x, c.y, c.z).split(3)
    thickness, craters = (bare - coated).relu_(), None
    if wear:
        thickness, lost = wear(c, thickness)
        craters = (c.inside(bare - thickness) * lost).amax(dim=0)
        thickness *= 1 - lost
    coated = bare - thickness
    bones = c.inside(bare)
    cartilages = c.inside(coated) - bones
    shares = torch.cat([cartilages, bones])
    shares /= shares.sum(dim=0).clamp_(min=1)

    # Each voxel takes its depths from the plate whose surface is nearest.
    surface, to_bone, plate = coated[0].clone(), bare[0].clone(), torch.full_like(c.x, c.between(0.9, 1.1))
    for index in (1, 2):
        nearer = (surface - coated[index]).sign_().relu_()
        mix(surface, coated[index], nearer)
        mix(to_bone, bare[index], nearer)
        mix(plate, c.between(0.75, 1.15), nearer)

    grain, patches = c.noise(c.between(0.6, 1.3)), c.noise(c.between(3, 7))
    image = paint_surroundings(c, knee, signal, coated)
    _joint_space(c, image, knee, signal, coated, surface, to_bone - surface, patches)
    filling = signal.fluid if c.rng.random() < 0.85 else c.between(0.3, 0.7)
    if craters is not None:
        mix(image, filling, craters)
    cartilage = plate * cartilage_signal(c, signal, to_bone, surface, grain, patches)
    bone, spill = bone_signal(c, signal, bare.amin(dim=0), to_bone - surface, grain, patches)
    return nest(image, (cartilage, shares.sum(dim=0)), (bone, shares[3:].sum(dim=0))).add_(spill), shares


def _joint_space(
    c: Canvas,
    image: Tensor,
    knee: Anatomy,
    signal: Contrast,
    coated: Tensor,
    surface: Tensor,
    thickness: Tensor,
    patches: Tensor,
) -> None:
    tibiofemoral, patellofemoral = coated[0] + coated[1], coated[0] + coated[2]
    pools = c.noise(c.between(6, 16))
    covered = (thickness * 1.5).clamp(0, 1)

    # Synovium and the grey tissue of the capsule lie on the cartilage, and are only a little darker.
    folds = c.noise(c.between(5, 12))
    synovium = c.sometimes(0.7, 0.6, 2.5) * (0.5 + 0.7 * folds).clamp_(0, 2)
    # Hoffa's fat pad lies directly on the trochlea.
    padded = c.inside(torch.maximum(c.between(0, 12) - c.y, c.z - c.between(20, 40)), 8) * (
        c.rng.random() < 0.6
    )
    synovium *= 1 - padded
    grey = c.between(0.5, 0.85) * (1 + 0.1 * patches)
    mix(image, grey, c.inside(surface - synovium) * (2 * synovium).clamp_(max=1))

    # A film on the cartilage, pools where two bones face each other, and the capsule around both.
    film = surface - (c.between(-1.2, 0.8) + c.between(0.3, 1.3) * pools).clamp(min=-0.5)
    film += (1 - covered) * c.between(0.5, 3) + padded * c.between(0, 1)
    gaps = torch.minimum(tibiofemoral - c.between(1, 6), patellofemoral - c.between(0, 10)) / 2 - pools
    pouch = (coated[0] - c.between(3, 9)).abs() - c.between(-2, 3) - 1.2 * pools + 0.4 * patches
    pouch += ((28 - c.z).relu() + (c.z - 85).relu() + (12 - c.y).relu()) * 0.4
    fluid = torch.minimum(torch.minimum(film, gaps), pouch)
    wall = c.sometimes(0.7, 0.2, 1.4) * (1 + 0.5 * patches) * (1 - padded)
    capsule = torch.minimum(fluid, surface + 1.5 * (1 - covered)) - wall
    lined = c.inside(capsule) * (1 - synovium).relu_() * (surface - capsule).mul(3).clamp_(0, 1)
    mix(image, c.between(signal.tendon, 0.6), lined)
    wet = c.inside(fluid) * (surface - fluid).mul(3).clamp_(0, 1)
    mix(image, signal.fluid * (1 + c.between(0, 0.12) * patches), wet)

    # The menisci fill the wedge between femur and tibia, in a ring about each plateau's middle.
    wide, deep = knee.plateau_radii
    ring = torch.hypot((c.x.abs() - 0.45 * wide) / (0.5 * wide), (c.y - c.between(-4, 1)) / (0.85 * deep))
    wedge = torch.maximum((tibiofemoral - c.between(6, 11)) / 2, (c.between(0.25, 0.7) - ring) * 6)
    wedge = torch.maximum(wedge, torch.maximum(c.between(4, 10) - c.x.abs(), coated[1] - 7))
    lining = c.sometimes(0.5, 0, 0.6) * pools.clamp(0, 2)
    meniscus = c.inside(wedge + 0.4 * patches) * (1 - c.inside(surface - lining) * (3 * lining).clamp(max=1))
    mix(image, signal.meniscus * (1 + c.between(0, 0.25) * patches), meniscus)

    # Small pockets of fluid fill the corners beside the horns, flat against the cartilage.
    corner = c.sometimes(0.7, 0.8, 2.2) * (c.noise(c.between(4, 9)) - 0.7).clamp_(0, 1) * covered
    mix(image, signal.fluid, c.inside(surface - corner) * (3 * corner).clamp_(max=1))
