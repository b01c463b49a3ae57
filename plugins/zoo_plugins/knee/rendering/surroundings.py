"""The tissues that label maps lack, invented where a knee has them."""

import numpy as np
import torch
from torch import Tensor

from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.canvas import Canvas, mix, nest
from zoo_plugins.knee.rendering.contrast import Contrast


def paint_surroundings(c: Canvas, knee: Anatomy, signal: Contrast, coated: Tensor) -> Tensor:
    """All but the joint itself. `coated` holds the distances to the three bones with their cartilage."""
    clearance = coated.amin(dim=0)
    grain, patches, drift = c.noise(c.between(0.7, 1.8)), c.noise(c.between(3, 6)), c.noise(c.between(12, 25))
    depth = _depth_under_skin(c, knee, clearance, drift)

    image = signal.fat * (1 + c.between(0.03, 0.2) * grain + c.between(0, 0.15) * patches)
    size = c.between(2, 6)
    mix(image, signal.strands, c.sheet(size * c.noise(size, (1, 1, 2.5)), c.between(0.1, 0.9)))
    _muscles(c, image, signal, depth, clearance + c.between(0.3, 1.5) * patches, grain)
    _ligaments(c, image, knee, signal, grain, patches)
    image = _fibula(c, image, knee, signal, coated[1], grain)

    # Vessels run where two sheets of noise cross.
    vessel = torch.hypot(c.noise(9, (1, 1, 3)), c.noise(9, (1, 1, 3))) * 7 - c.between(0.2, 1.3) - 0.5 * drift
    mix(image, c.between(0.1, 2.0), c.inside(vessel))
    # Cysts, bursae, swelling and fat that escaped suppression: blobs of any brightness.
    blobs = c.noise(c.between(5, 16)) + 0.2 * patches
    mix(image, signal.fluid * c.between(0.6, 1.1), c.inside(5 * (c.between(1.6, 3.2) - blobs)))
    mix(image, c.between(0, 1.3) * (1 + 0.15 * grain), c.inside(5 * (c.between(1.0, 2.8) + blobs), 1.0))
    unsuppressed = c.inside(depth - 2 - 7 * drift, 8) * c.sometimes(0.25, 0.3, 1)
    mix(image, max(signal.fat, c.between(1, 3)) * (1 + 0.2 * grain), unsuppressed)
    return nest(
        torch.zeros_like(image),
        (c.between(0.3, 1.5), c.inside(-depth)),
        (image, c.inside(c.between(0.8, 2.2) - depth)),
    )


def _depth_under_skin(c: Canvas, knee: Anatomy, clearance: Tensor, drift: Tensor) -> Tensor:
    wide, deep = c.between(48, 74), c.between(52, 72)
    _, front, level = knee.points["patella"][knee.points["patella"][:, 1].argmax()]
    receding = c.between(0.25, 0.5) * (level - 10 - c.z).relu() + c.between(0.05, 0.35) * (c.z - level).relu()
    middle = front + c.between(2, 14) - deep - receding
    radius = torch.hypot(c.x / wide, (c.y - middle) / deep)
    limb = (1 + c.between(0, 0.002) * c.z.abs() - radius) * min(wide, deep)
    other_leg = c.x * c.rng.choice([-1, 1]) - wide - c.between(0, 60) - 0.004 * c.y.square()
    return torch.maximum(torch.maximum(limb, other_leg), c.between(4, 10) - clearance) + 1.2 * drift


def _muscles(
    c: Canvas, image: Tensor, signal: Contrast, depth: Tensor, clearance: Tensor, grain: Tensor
) -> None:
    """Calf and hamstrings behind the joint, where they touch the condyles, and the vasti above it."""
    slant = (1, 1, c.between(1.5, 3))
    behind = (c.y + c.between(8, 24) + 0.5 * (c.z + 15).clamp(max=0)) / 12
    above = (c.between(45, 75) - c.z + 0.3 * c.y) / 15
    region = torch.minimum(behind, above).clamp(min=-c.between(0.4, 2)) + 0.8 * c.noise(
        c.between(10, 22), slant
    )
    edge = torch.maximum(region * 8, torch.maximum(c.between(3, 16) - depth, c.between(-1, 2.5) - clearance))
    bellies, size = c.noise(20, slant), c.between(3, 8)
    muscle = signal.muscle * (1 + c.between(0.02, 0.1) * grain + c.between(0, 0.1) * bellies.sign())
    streaks = c.noise(size, slant)
    mix(muscle, signal.fat, c.sheet(size * streaks, c.between(0, 0.8) * (1 + bellies).clamp(0, 1.5)))
    between = signal.fat if c.rng.random() < 0.6 else signal.tendon
    mix(muscle, between, c.sheet(16 * bellies, c.between(0.5, 3)))
    mix(image, muscle, c.inside(edge))
    mix(image, signal.tendon, c.sheet(edge, c.sometimes(0.5, 0.2, 1)))


def _ligaments(
    c: Canvas, image: Tensor, knee: Anatomy, signal: Contrast, grain: Tensor, wobble: Tensor
) -> None:
    patella, tibia = knee.points["patella"], knee.points["tibia"]
    middle, low, high = patella.mean(axis=0), patella[:, 2].min(), patella[:, 2].max()
    shin = tibia[tibia[:, 2] < max(-25, tibia[:, 2].min() + 5)]
    tuberosity = shin[shin[:, 1].argmax()]
    wide, deep = knee.plateau_radii
    side = c.rng.choice([-1, 1])

    def near(*point: float) -> np.ndarray:
        return point + c.rng.normal(0, 1.5, 3)

    rods = [
        c.rod(near(middle[0], middle[1] + 1, low + 4), tuberosity, c.between(1.8, 3), 5),  # patellar
        c.rod(near(*middle[:2], high - 2), near(middle[0], middle[1] - 6, high + 80), c.between(2.5, 4.5), 4),
        c.rod(near(0, 0.4 * deep, 0), near(7 * side, -0.6 * deep, 26), c.between(2.5, 5)),  # cruciates
        c.rod(near(0, -deep, -4), near(-7 * side, -0.1 * deep, 20), c.between(2.5, 5)),
    ]
    collaterals = torch.hypot(c.x.abs() - wide - c.between(1, 4), (c.y + c.between(0, 12)) / 5) - 1.5
    cruciates = c.inside(torch.minimum(rods[2], rods[3]) + 0.6 * wobble)
    mix(image, c.between(signal.tendon, 0.85) * (1 + 0.2 * grain + 0.15 * wobble), cruciates)
    tendons = torch.minimum(torch.minimum(rods[0], rods[1]), torch.maximum(collaterals, c.z.abs() - 35))
    mix(image, signal.tendon * (1 + 0.2 * grain), c.inside(tendons))


def _fibula(
    c: Canvas, image: Tensor, knee: Anatomy, signal: Contrast, tibia: Tensor, grain: Tensor
) -> Tensor:
    """The fibula, with the cartilage of its joint with the tibia, which is none of the three."""
    wide, deep = knee.plateau_radii
    head = np.array([c.rng.choice([-1, 1]) * wide * c.between(0.6, 0.85), -deep * c.between(0.7, 1), 0])
    head[2] = -c.between(24, 34)
    taper = ((head[2] - c.z) / 6).clamp(0, 5)
    rod = c.rod(head, head + np.array([0, c.between(-8, 8), -120]), c.between(10, 13)) + taper
    bone = torch.maximum(rod, c.between(1.5, 3.5) - tibia)
    joint = torch.maximum(rod - 1, tibia - 3.5)
    return nest(
        image,
        (c.between(0.7, 1.2), c.inside(torch.minimum(joint, bone))),
        (0.03, c.inside(bone)),
        (signal.marrow * (1 + 0.15 * grain), c.inside(bone + 0.8 + 0.3 * taper)),
    )
