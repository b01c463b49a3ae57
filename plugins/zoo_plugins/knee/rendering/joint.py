"""Painting the joint: fluid, menisci, cartilage and bone, on top of the surroundings."""

import torch
from torch import Tensor

from zoo_plugins.knee.rendering.canvas import mix, nest, textured
from zoo_plugins.knee.rendering.painting import Painting
from zoo_plugins.knee.rendering.signals import Depths, bone_signal, cartilage_signal, filling_signal, shifted
from zoo_plugins.knee.rendering.surroundings import paint_surroundings
from zoo_plugins.knee.rendering.wear import Wear

_PATCH_SIZE_MM = 4.5
_POUCH_HEIGHT_MM = (28, 85)
_POUCH_BACK_MM = 12
_DARK_SYNOVIUM = 0.6
_MENISCUS_ABOVE_TIBIA_MM = 7


def paint(painting: Painting, wear: Wear) -> tuple[Tensor, Tensor]:
    """A noiseless image, and the share in its voxels of each of `TISSUES`, and then of joint fluid."""
    c = painting.canvas
    bare, coated = c.refined(painting.solids).split(3)
    outline, left = wear(painting, (bare - coated).relu_())
    coated = _parted(bare, bare - outline)
    bones = c.inside(bare)
    plates = c.inside(torch.maximum(bare - left, coated)) - bones
    shares = torch.cat([plates, bones])
    shares /= shares.sum(dim=0).clamp_(min=1)
    solid = shares.sum(dim=0)
    with_defects = c.inside(coated).sum(dim=0).clamp_(solid, torch.ones(()))

    depths = _depths(bare, coated)
    image = paint_surroundings(painting, coated.amin(dim=0))
    fluid = _joint_space(painting, image, coated, depths)
    cartilage, mean = cartilage_signal(painting, depths)
    filling, is_fluid = filling_signal(painting, mean)
    bone, spill = bone_signal(painting, bare.amin(dim=0), depths.thickness)
    if painting.signal.fat > 1:  # the fat beside the cartilage is displaced too: onto it, or away from it
        displaced = c.inside(depths.surface) - c.inside(shifted(painting, depths.surface))
        spill += displaced * (image - 1).relu_() * (1 - fluid)
    image = nest(image, (filling, with_defects), (cartilage, solid), (bone, shares[3:].sum(dim=0)))
    fluid *= 1 - with_defects
    if is_fluid:
        fluid += with_defects - solid
    return image.add_(spill), torch.cat([shares, fluid[None]])


def _parted(bare: Tensor, coated: Tensor) -> Tensor:
    """Plates that would overlap are flattened against each other. The femur's meets both of the others."""
    femoral = torch.maximum(coated[0], (coated[0] - torch.minimum(coated[1], coated[2])) / 2)
    others = torch.maximum(coated[1:], (coated[1:] - coated[0]) / 2)
    pressed = torch.cat([femoral[None], others])
    return torch.minimum(pressed, bare)


def _depths(bare: Tensor, coated: Tensor) -> Depths:
    surface = coated.amin(dim=0)
    nearest = (surface - coated).sign_().add_(1)
    nearest /= nearest.sum(dim=0)
    return Depths(surface, (bare * nearest).sum(dim=0), nearest)


def _joint_space(painting: Painting, image: Tensor, coated: Tensor, depths: Depths) -> Tensor:
    """Paints what lies between the bones, and returns the share of fluid."""
    c, signal, surface = painting.canvas, painting.signal, depths.surface
    synovium, fluid = painting.draw(painting.ranges.synovium), painting.draw(painting.ranges.fluid)
    patches, pools = c.noise(fluid, _PATCH_SIZE_MM), c.noise(fluid, fluid.pool_size_mm)
    uncovered = 1 - (depths.thickness * 1.5).clamp_(0, 1)

    def layer(thickness: Tensor) -> Tensor:
        """The share of a layer that lies on the cartilage or the bare bone, and of all below it."""
        return c.inside(surface - thickness).mul_(thickness.mul(3).clamp_(0, 1))

    # Synovium and the grey tissue of the capsule lie on the cartilage, and are only a little darker.
    _, y, z = c.sparse.position
    pad = c.sparse.inside(torch.maximum(synovium.fat_pad_back_mm - y, z - synovium.fat_pad_top_mm), 8)
    exposed = 1 - c.refined(pad) * synovium.fat_pad
    folds = (0.5 + 0.7 * c.noise(synovium, synovium.fold_size_mm)).clamp_(0, 2)
    lining = synovium.thickness_mm * folds * exposed
    mix(image, textured(synovium.signal, (0.1, patches)), layer(lining))

    # A film on the cartilage, pools where two bones face each other, and the capsule around both.
    film = (fluid.film_mm + fluid.film_unevenness_mm * pools).clamp_(min=-0.5)
    film -= uncovered * fluid.film_shortfall_mm + 0.5 * (1 - exposed)
    narrowness = torch.minimum(coated[1] - fluid.tibiofemoral_gap_mm, coated[2] - fluid.patellofemoral_gap_mm)
    gaps = (coated[0] + narrowness) / 2 - pools
    _, y, z = painting.limb
    outside = (
        (_POUCH_HEIGHT_MM[0] - z).relu() + (z - _POUCH_HEIGHT_MM[1]).relu() + (_POUCH_BACK_MM - y).relu()
    )
    pouch = (coated[0] - fluid.pouch_distance_mm).abs_() - 1.2 * pools + 0.4 * patches
    pouch += c.refined(0.4 * outside - fluid.pouch_half_width_mm)
    depth = torch.maximum(film, surface - torch.minimum(gaps, pouch))
    wall = synovium.capsule_mm * (1 + 0.5 * patches) * exposed
    capsule = layer(torch.maximum(depth, -1.5 * uncovered) + wall) * (1 - lining).relu_()
    mix(image, signal.tendon + synovium.capsule_lightness * (_DARK_SYNOVIUM - signal.tendon), capsule)
    wet, fluid_signal = layer(depth), textured(signal.fluid, (fluid.variation, patches))
    mix(image, fluid_signal, wet)

    menisci = painting.draw(painting.ranges.menisci)
    meniscus = c.inside(_distance_to_menisci(painting, coated) + 0.4 * patches)
    meniscus *= 1 - layer(menisci.clearance_mm * pools.clamp(0, 2))
    mix(image, textured(signal.meniscus, (menisci.variation, patches)), meniscus)
    wet *= 1 - meniscus

    # Small pockets of fluid fill the corners beside the horns, flat against the cartilage.
    pockets = (c.noise(fluid, fluid.pocket_size_mm) - 0.7).clamp_(0, 1)
    pockets = layer(fluid.pocket_mm * pockets * (1 - uncovered))
    mix(image, fluid_signal, pockets)
    return mix(wet, 1, pockets)


def _distance_to_menisci(painting: Painting, coated: Tensor) -> Tensor:
    """They fill the wedge between femur and tibia, in a ring about each plateau's middle."""
    c, menisci = painting.canvas, painting.draw(painting.ranges.menisci)
    (x, y, _), (wide, deep) = c.sparse.position, painting.knee.plateau_radii
    ring = torch.hypot((x.abs() - 0.45 * wide) / (0.5 * wide), (y - menisci.centre_y_mm) / (0.85 * deep))
    seen_from_above = torch.maximum((menisci.inner_radius - ring) * 6, menisci.notch_half_width_mm - x.abs())
    wedge = (coated[0] + coated[1] - menisci.height_mm) / 2
    return wedge.clamp_(min=coated[1] - _MENISCUS_ABOVE_TIBIA_MM).clamp_(min=c.refined(seen_from_above))
