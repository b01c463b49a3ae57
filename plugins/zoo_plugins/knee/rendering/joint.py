"""Painting the joint: fluid, menisci, cartilage and bone, on top of the surroundings."""

import torch
from torch import Tensor

from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.canvas import Canvas, mix, nest
from zoo_plugins.knee.rendering.contrast import Contrast
from zoo_plugins.knee.rendering.surroundings import paint_surroundings


def paint(c: Canvas, knee: Anatomy, signal: Contrast, wear: bool) -> tuple[Tensor, Tensor]:
    """A noiseless image, and the share of each of `TISSUES` in its voxels."""
    bare, coated = knee.distances(c.x, c.y, c.z).split(3)
    thickness = (bare - coated).relu_()
    if wear:
        thickness *= _remaining(c)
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
    cartilage = plate * _cartilage(c, signal, to_bone, surface, grain, patches)
    bone = _bone(c, signal, bare.amin(dim=0), to_bone - surface, grain, patches)
    return nest(image, (cartilage, shares.sum(dim=0)), (bone, shares[3:].sum(dim=0))), shares


def _remaining(c: Canvas) -> Tensor:
    """The factor on each plate's thickness: thinning or swelling, holes, wide bare areas, or nothing left.

    Without the last two, networks learn to paint cartilage wherever a knee usually has it.
    """
    factor = c.between(0.85, 1.2) + c.between(0, 0.12) * c.noise(12)
    holes = ((c.noise(c.between(4, 9)) - c.between(1.2, 2.2)) * 4).clamp_(0, 1)
    factor = factor.clamp_(0.4, 1.25) * (1 - holes * min(1.0, c.sometimes(0.3, 0.4, 1.6)))
    bare = ((c.noise(c.between(15, 30)) - c.between(-0.3, 0.8)) * c.between(1.5, 5)).clamp_(0, 1)
    states = (factor, factor * (1 - bare), torch.zeros_like(factor))
    return torch.stack([states[state] for state in c.rng.choice(3, size=3, p=(0.76, 0.12, 0.12))])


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
    synovium = c.sometimes(0.7, 0.6, 2.5) * (0.6 + 0.7 * folds).clamp_(0, 2)
    grey = c.between(0.5, 0.85) * (1 + 0.1 * patches)
    mix(image, grey, c.inside(surface - synovium) * (2 * synovium).clamp_(max=1))

    # A film on the cartilage, pools where two bones face each other, and the capsule around both.
    film = surface - (c.between(-1.2, 0.8) + c.between(0.3, 1.3) * pools).clamp(min=-0.5)
    film += (1 - covered) * c.between(0.5, 3)
    gaps = torch.minimum(tibiofemoral - c.between(1, 6), patellofemoral - c.between(0, 10)) / 2 - pools
    pouch = (coated[0] - c.between(3, 9)).abs() - c.between(-2, 3) - 1.2 * pools + 0.4 * patches
    pouch += ((28 - c.z).relu() + (c.z - 85).relu() + (12 - c.y).relu()) * 0.4
    fluid = torch.minimum(torch.minimum(film, gaps), pouch)
    wall = c.sometimes(0.7, 0.2, 1.4) * (1 + 0.5 * patches)
    capsule = torch.minimum(fluid, surface + 1.5 * (1 - covered)) - wall
    mix(image, c.between(signal.tendon, 0.6), c.inside(capsule) * (1 - synovium).relu_())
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


def _cartilage(
    c: Canvas, signal: Contrast, to_bone: Tensor, surface: Tensor, grain: Tensor, patches: Tensor
) -> Tensor:
    """Darker towards the bone, by an amount that changes along the plate as its fibres turn."""
    deep = (-surface / (to_bone - surface).clamp(min=0.3)).clamp_(0.01, 1)
    turning = c.noise(c.between(10, 20))
    loss = (signal.deep_loss * (1 + 0.35 * turning)).clamp_(0, 0.92) * (
        deep.log_() * c.between(0.8, 3)
    ).exp_()
    texture = 1 + c.between(0, 0.06) * grain + c.between(0.02, 0.11) * patches - c.between(0, 0.1) * turning
    lamina = c.sheet(surface, 0.5) * c.sometimes(0.45, 0.1, 0.9)
    return (1 + 0.2 * signal.deep_loss) * (1 - loss) * texture * (1 - lamina)


def _bone(
    c: Canvas, signal: Contrast, bone: Tensor, thickness: Tensor, grain: Tensor, patches: Tensor
) -> Tensor:
    marrow = signal.marrow * (1 + c.between(0.03, 0.22) * grain + c.between(0, 0.12) * patches)
    lesions = ((c.noise(c.between(7, 16)) + 0.25 * patches - c.between(0.8, 2)) * c.between(0.7, 4)).clamp_(
        0, 1
    )
    mix(marrow, signal.fluid * (0.75 + 0.1 * grain), lesions * c.sometimes(0.45, 0.2, 1))
    growth_plates = (c.z - c.between(5, 9)).abs() - c.between(20, 26) + 2.5 * c.noise(14)
    mix(marrow, signal.strands, c.sheet(growth_plates, c.sometimes(0.5, 0.2, 0.9)))
    shaft = ((c.z - 10).abs() - 42).clamp(0, 40) * c.between(0.04, 0.12)
    cortex = c.between(0.2, 1.0) + 0.15 * patches + shaft + c.between(0, 0.4) * thickness.clamp(0, 1)
    # Chemical shift moves fatty marrow along the read-out, so the dark line is thick on one side only.
    axis, shift = int(c.rng.integers(1, 3)), c.between(-1, 1) * (1.2 if signal.marrow > 1 else 0.3)
    cortex += shift * c.slope(bone, axis)
    # Only the part of a voxel that is bone is divided between marrow and cortex.
    share = c.inside(bone + cortex.relu_()) / c.inside(bone).clamp_(min=1e-3)
    return mix(torch.full_like(marrow, c.between(0, 0.12)), marrow, share)
