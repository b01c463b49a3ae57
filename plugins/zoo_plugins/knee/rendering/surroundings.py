"""The tissues that label maps lack, invented where a knee has them."""

from typing import NamedTuple

import numpy as np
import torch
from nibabel.affines import apply_affine
from torch import Tensor

from zoo_plugins.knee.rendering.canvas import mix, nest, textured
from zoo_plugins.knee.rendering.draws import Drawn
from zoo_plugins.knee.rendering.painting import Painting

_ALONG_THE_LEG = (1, 1, 2.5)
_BELLY_SIZE_MM = 20
_LIGHT_CRUCIATES = 0.85
_ATTACHMENT_SCATTER_MM = 1.5
_COLLATERALS_HALF_LENGTH_MM = 35


class Textures(NamedTuple):
    grain: Tensor
    patches: Tensor
    drift: Tensor


def paint_surroundings(painting: Painting, clearance: Tensor) -> Tensor:
    """All but the joint itself. `clearance` is the distance to the nearest bone with its cartilage."""
    c, signal = painting.canvas, painting.signal
    fat, skin = painting.draw(painting.ranges.fat), painting.draw(painting.ranges.skin)
    sizes = (fat.grain_size_mm, fat.patch_size_mm, skin.drift_size_mm)
    grain, patches, drift = textures = Textures(*(c.noise(fat, size) for size in sizes))
    depth = torch.maximum(_depth_in_limb(painting), skin.over_bone_mm - clearance) + 1.2 * drift

    image = textured(signal.fat, (fat.grain_variation, grain), (fat.patch_variation, patches))
    lobules = fat.lobule_mm * c.noise(fat, fat.lobule_mm, _ALONG_THE_LEG)
    mix(image, signal.strands, c.sheet(lobules, fat.strand_mm))
    if fat.fine_strand_mm:
        lobules = fat.fine_lobule_mm * c.noise(fat, fat.fine_lobule_mm, fat.rng.uniform(1, 3, 3).tolist())
        mix(image, signal.strands, c.sheet(lobules, fat.fine_strand_mm) * (0.5 + patches).clamp_(0, 1))
    _fibres(painting, image, fat)
    _muscles(painting, image, depth, clearance, textures)
    _layers(painting, image, clearance, textures)
    _ligaments(painting, image, textures)
    image = _fibula(painting, image, grain)
    _vessels_and_blobs(painting, image, textures)
    if fat.unsuppressed_share:
        unsuppressed = c.inside(depth - 2 - 7 * drift, 8) * fat.unsuppressed_share
        mix(image, textured(max(signal.fat, fat.unsuppressed), (0.2, grain)), unsuppressed)
    under_skin = c.inside(skin.thickness_mm - depth)
    return nest(torch.zeros_like(image), (skin.signal, c.inside(-depth)), (image, under_skin))


def _depth_in_limb(painting: Painting) -> Tensor:
    """Or in the other leg beside it."""
    skin, (x, y, z), knee = painting.draw(painting.ranges.skin), painting.limb, painting.knee
    patella = knee.points["patella"]
    if knee.motions is not None:
        patella = apply_affine(np.linalg.inv(knee.motions[2]), patella)
    _, front, level = patella[patella[:, 1].argmax()]
    wide, deep = skin.half_width_mm, skin.half_depth_mm
    receding = skin.shin_slope * (level - 10 - z).relu() + skin.thigh_slope * (z - level).relu()
    middle = front + skin.over_patella_mm - deep - receding
    radius = torch.hypot(x / wide, (y - middle) / deep)
    limb = (1 + skin.widening_per_mm * z.abs() - radius) * min(wide, deep)
    other_leg = x * skin.rng.choice([-1, 1]) - wide - skin.other_leg_mm - 0.004 * y.square()
    return painting.canvas.refined(torch.maximum(limb, other_leg))


def _fibres(painting: Painting, image: Tensor, fat: Drawn) -> None:
    """Fine streaks and small vessels in the fat, whose direction changes from place to place."""
    c, long = painting.canvas, fat.fibre_elongation
    upright, level = (c.noise(fat, fat.fibre_mm, stretch) for stretch in ((2, 1, long), (2, long, 1)))
    regions = c.noise(fat, _BELLY_SIZE_MM / 2)
    streaks = torch.lerp(upright, level, (regions + 0.5).clamp_(0, 1)) + 0.4 * regions.abs()
    mix(image, painting.signal.strands, streaks.sub_(fat.fibre_threshold).mul_(0.7).clamp_(0, 1.2))


def _muscles(painting: Painting, image: Tensor, depth: Tensor, clearance: Tensor, textures: Textures) -> None:
    """Calf and hamstrings behind the joint, where they touch the condyles, and the vasti above it."""
    c, signal, muscle = painting.canvas, painting.signal, painting.draw(painting.ranges.muscle)
    (_, y, z), slant = painting.limb, (1, 1, muscle.elongation)
    behind = (y + muscle.calf_behind_mm + 0.5 * (z + 15).clamp(max=0)) / 12
    above = (muscle.thigh_above_mm - z + 0.3 * y) / 15
    region = torch.minimum(behind, above).clamp(min=-muscle.bulk)
    region += 0.8 * c.sparse.noise(muscle, muscle.outline_size_mm, slant)
    near_bone = muscle.clearance_mm - clearance - muscle.raggedness_mm * textures.patches
    edge = c.refined(region * 8).clamp_(min=muscle.under_skin_mm - depth).clamp_(min=near_bone)

    bellies = c.noise(muscle, _BELLY_SIZE_MM, slant)
    variations = (muscle.grain_variation, textures.grain), (muscle.belly_variation, bellies.sign())
    tissue = textured(signal.muscle, *variations)
    streaks = muscle.streak_spacing_mm * c.noise(muscle, muscle.streak_spacing_mm, slant)
    mix(tissue, signal.fat, c.sheet(streaks, muscle.streak_mm * (1 + bellies).clamp_(0, 1.5)))
    mix(tissue, signal.fat if muscle.fatty_septa else signal.tendon, c.sheet(16 * bellies, muscle.septum_mm))
    mix(image, tissue, c.inside(edge))
    if muscle.fascia_mm:
        mix(image, signal.tendon, c.sheet(edge, muscle.fascia_mm))


def _layers(painting: Painting, image: Tensor, clearance: Tensor, textures: Textures) -> None:
    c, layers = painting.canvas, painting.draw(painting.ranges.layers)
    distance = clearance + 0.8 * textures.drift + 0.2 * textures.patches
    fibres = distance.mul(4).add_(textures.patches).sin_()
    for signal, middle_mm, thickness_mm in (
        (layers.light, layers.light_distance_mm, layers.light_mm),
        (painting.signal.tendon, layers.dark_distance_mm, layers.dark_mm),
    ):
        present = (c.noise(layers, layers.size_mm) - layers.threshold).clamp_(0, 1.3)
        if thickness_mm:
            share = c.sheet(distance - middle_mm, thickness_mm * present)
            mix(image, textured(signal, (layers.fibre_variation, fibres)), share)


def _ligaments(painting: Painting, image: Tensor, textures: Textures) -> None:
    c, knee, ligaments = painting.canvas, painting.knee, painting.draw(painting.ranges.ligaments)
    femur = np.eye(4) if knee.motions is None else knee.motions[0]
    patella, tibia = knee.points["patella"], knee.points["tibia"]
    middle, low, high = patella.mean(axis=0), patella[:, 2].min(), patella[:, 2].max()
    shin = tibia[tibia[:, 2] < max(-25, tibia[:, 2].min() + 5)]
    tuberosity = shin[shin[:, 1].argmax()]
    wide, deep = knee.plateau_radii
    side = ligaments.rng.choice([-1, 1])

    def near(*point: float) -> np.ndarray:
        return point + ligaments.rng.normal(0, _ATTACHMENT_SCATTER_MM, 3)

    def cruciate(on_tibia: np.ndarray, on_femur: np.ndarray) -> Tensor:
        return c.sparse.rod(on_tibia, apply_affine(femur, on_femur), ligaments.cruciate_radius_mm)

    anterior = cruciate(near(0, 0.4 * deep, 0), near(7 * side, -0.6 * deep, 26))
    posterior = cruciate(near(0, -deep, -4), near(-7 * side, -0.1 * deep, 20))
    tendon = painting.signal.tendon
    signal = tendon + ligaments.cruciate_lightness * (_LIGHT_CRUCIATES - tendon)
    cruciates = c.refined(torch.minimum(anterior, posterior)) + 0.6 * textures.patches
    mix(image, textured(signal, (0.2, textures.grain), (0.15, textures.patches)), c.inside(cruciates))

    apex, base = near(middle[0], middle[1] + 1, low + 4), near(*middle[:2], high - 2)
    patellar = c.sparse.rod(apex, tuberosity, ligaments.patellar_radius_mm, 5)
    quadriceps = c.sparse.rod(base, base + femur[:3, :3] @ near(0, -6, 80), ligaments.quadriceps_radius_mm, 4)
    x, y, z = painting.limb
    beside = x.abs() - wide - ligaments.collateral_clearance_mm
    collaterals = torch.hypot(beside, (y + ligaments.collateral_behind_mm) / 5) - 1.5
    collaterals.clamp_(min=z.abs() - _COLLATERALS_HALF_LENGTH_MM)
    tendons = c.refined(patellar.clamp_(max=quadriceps).clamp_(max=collaterals))
    mix(image, textured(tendon, (0.2, textures.grain)), c.inside(tendons))


def _fibula(painting: Painting, image: Tensor, grain: Tensor) -> Tensor:
    """The fibula, with the cartilage of its joint with the tibia, which is none of the three."""
    c, fibula = painting.canvas, painting.draw(painting.ranges.fibula)
    (wide, deep), tibia = painting.knee.plateau_radii, painting.solids[4]
    side = fibula.rng.choice([-1, 1])
    head = np.array([side * wide * fibula.sideways, -deep * fibula.backward, -fibula.below_mm])
    taper = ((head[2] - c.sparse.position[2]) / 6).clamp(0, 5)
    rod = c.sparse.rod(head, head + np.array([0, fibula.slant_mm, -120]), fibula.radius_mm) + taper
    bone = torch.maximum(rod, fibula.joint_mm - tibia)
    with_joint = torch.minimum(torch.maximum(rod - 1, tibia - 3.5), bone)
    if with_joint.min() > c.voxel_mm:
        return image
    outer, solid, inner = c.inside(c.refined(torch.stack([with_joint, bone, bone + 0.8 + 0.3 * taper])))
    marrow = textured(painting.signal.marrow, (0.15, grain))
    return nest(image, (fibula.cartilage, outer), (0.03, solid), (marrow, inner))


def _vessels_and_blobs(painting: Painting, image: Tensor, textures: Textures) -> None:
    c = painting.canvas
    vessels, blobs = painting.draw(painting.ranges.vessels), painting.draw(painting.ranges.blobs)
    # Vessels run where two sheets of noise cross.
    one, other = (c.noise(vessels, vessels.spacing_mm, _ALONG_THE_LEG).square_() for _ in range(2))
    distance = (one + other).sqrt_() * (0.8 * vessels.spacing_mm) - vessels.radius_mm - 0.5 * textures.drift
    mix(image, vessels.signal, c.inside(distance))
    field = c.noise(blobs, blobs.size_mm) + 0.2 * textures.patches
    mix(image, painting.signal.fluid * blobs.cyst, c.inside(5 * (blobs.cyst_threshold - field)))
    swelling = c.inside(5 * (blobs.swelling_threshold + field), 1.0)
    mix(image, textured(blobs.swelling, (0.15, textures.grain)), swelling)
