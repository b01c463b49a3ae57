"""The signal inside cartilage and inside bone."""

import math

import numpy as np
import torch
from torch import Tensor

from zoo_plugins.knee.rendering.canvas import Canvas, mix
from zoo_plugins.knee.rendering.contrast import Contrast


def cartilage_signal(
    c: Canvas, signal: Contrast, to_bone: Tensor, surface: Tensor, grain: Tensor, patches: Tensor
) -> Tensor:
    """T2 decay. It is fastest at the bone, and slowest where the fibres lie at the magic angle to the field.

    The deep fibres stand upright on the bone, and the field runs along the leg.
    """
    deep = (-surface / (to_bone - surface).clamp(min=0.3)).clamp_(0.01, 1)
    dipolar = (3 * c.slope(to_bone, 2).square_().clamp_(max=1) - 1).abs_().clamp_(max=1.3)
    turning, decay = c.noise(c.between(8, 20)), -math.log(1 - signal.deep_loss)
    ordered = c.between(0.1, 0.7)
    rate = (1 + 0.3 * turning).relu_() * (1 + ordered * (dipolar - 0.8))
    profile = (deep.log_() * c.between(0.6, 2.5)).exp_() + c.between(0, 0.45)
    decayed = (
        (decay * (c.between(0.3, 0.6) - rate * profile)).exp_().clamp_(max=max(1.15, 0.85 * signal.fluid))
    )
    texture = 1 + c.between(0, 0.06) * grain + c.between(0.02, 0.11) * patches - c.between(0, 0.1) * turning
    lamina = c.sheet(surface, 0.5) * c.sometimes(0.4, 0.1, 0.9) * (1 - 0.4 * patches).clamp_(0, 1)
    return decayed * texture * (1 - lamina)


def bone_signal(
    c: Canvas, signal: Contrast, bone: Tensor, thickness: Tensor, grain: Tensor, patches: Tensor
) -> tuple[Tensor, Tensor]:
    """That of the bone's share of a voxel, and what chemical shift adds to the tissue beside it."""
    marrow = signal.marrow * (1 + c.between(0.03, 0.22) * grain + c.between(0, 0.12) * patches)
    swelling = c.noise(c.between(7, 16))
    lesions = ((swelling + 0.25 * patches - c.between(0.8, 2)) * c.between(0.7, 4)).clamp_(0, 1)
    mix(marrow, signal.fluid * (0.75 + 0.1 * grain), lesions * c.sometimes(0.45, 0.2, 1))
    growth_plates = (c.z - c.between(5, 9)).abs() - c.between(20, 26) + 2.5 * c.noise(14)
    mix(marrow, signal.strands, c.sheet(growth_plates, c.sometimes(0.5, 0.2, 0.9)))
    # Under load the trabeculae thicken and leave less room for marrow, for some millimetres below the plate.
    covered = thickness.clamp(0, 1)
    dense = (c.sometimes(0.6, 1, 5) * (0.6 - 0.6 * swelling) * covered + bone).div_(2.5).clamp_(0, 1)
    marrow *= 1 - dense * (c.between(0.4, 0.85) + 0.12 * grain).clamp_(max=1)

    shaft = ((c.z - 10).abs() - 42).clamp(0, 40) * c.between(0.04, 0.12)
    cortex = c.between(0.15, 0.9) + 0.12 * patches + shaft + c.between(0, 0.3) * covered
    # Fat lies shifted along the read-out: the dark line is thick on one side, and overlaid on the other.
    # What suppression leaves of it in a spin echo is shifted as far as unsuppressed fat.
    most = float(np.interp(signal.marrow, (0.25, 0.35), (0.4, 1.4)))
    axis, shift = int(c.rng.integers(1, 3)), c.between(-1, 1) * most
    inner, solid = c.inside(bone + cortex + shift * c.slope(bone, axis)), c.inside(bone)
    share = torch.minimum(inner, solid) / solid.clamp(min=1e-3)
    spill = (inner - solid).relu_() * marrow
    return mix(torch.full_like(marrow, c.between(0, 0.12)), marrow, share), spill
