"""The signal inside cartilage, inside its defects and inside bone."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from zoo_plugins.knee.rendering.canvas import mix, sum_of, textured
from zoo_plugins.knee.rendering.painting import Painting

_BRIGHTEST_CARTILAGE = 0.8  # as a share of bright fluid's signal
_SURFACE_LINE_MM = 0.5
_GROWTH_PLATES_MIDDLE_MM = 7
_SHAFT_BEGINS_MM = 42  # from the middle of the joint, which lies this far above the plateau:
_JOINT_MIDDLE_MM = 10


class Depths(NamedTuple):
    """Each voxel's signed distances, in millimetres, at the plate whose surface is nearest."""

    surface: Tensor
    bone: Tensor
    nearest: Tensor
    """(3, X, Y, Z): 1 for that plate, and 0 for the others."""

    @property
    def thickness(self) -> Tensor:
        return self.bone - self.surface


def cartilage_signal(painting: Painting, depths: Depths) -> tuple[Tensor, Tensor]:
    """In each voxel, and the mean through the plate's depth at that place.

    T2 decay is fastest at the bone, and slowest where the fibres lie at the magic angle to the field. The
    deep fibres stand upright on the bone, and the field runs along the leg.
    """
    c, signal, cartilage = painting.canvas, painting.signal, painting.draw(painting.ranges.cartilage)
    drift = c.noise(cartilage, cartilage.drift_size_mm)
    dipolar = (3 * c.slope(depths.bone, 2).square_().clamp_(max=1) - 1).abs_().clamp_(max=1.3)
    rate = (1 + 0.3 * drift).relu_() * (1 + cartilage.fibre_order * (dipolar - 0.8))
    plates = sum_of(list(depths.nearest), (cartilage.femoral, cartilage.tibial, cartilage.patellar))
    level = plates * drift.mul_(-cartilage.drift_variation).exp_()
    decay = -math.log(1 - signal.deep_loss)
    brightest = max(1.2, _BRIGHTEST_CARTILAGE * signal.fluid)

    def decayed(profile: Tensor | float) -> Tensor:
        exponent = cartilage.reference_decay - rate * (profile + cartilage.surface_decay)
        return exponent.mul_(decay).exp_().mul_(level).clamp_(max=brightest)

    deep = (-depths.surface / depths.thickness.clamp_(min=0.3)).clamp_(0.01, 1)
    layered = decayed(deep.log_().mul_(cartilage.profile_exponent).exp_())
    grain, patches = c.noise(cartilage, cartilage.grain_size_mm), c.noise(cartilage, cartilage.patch_size_mm)
    layered *= textured(1, (cartilage.grain_variation, grain), (cartilage.patch_variation, patches))
    if cartilage.surface_line:
        line = c.sheet(depths.surface, _SURFACE_LINE_MM) * (1 - 0.4 * patches).clamp_(0, 1)
        layered *= 1 - cartilage.surface_line * line
    return layered, decayed(1 / (1 + cartilage.profile_exponent))


def filling_signal(painting: Painting, cartilage: Tensor) -> tuple[Tensor, bool]:
    """Of the defects, beside cartilage of that signal; and whether it is fluid.

    It always differs from the cartilage: samples that cannot be answered teach a network to guess.
    """
    fluid, filling = painting.signal.fluid, painting.draw(painting.ranges.filling)
    texture = textured(1, (filling.grain_variation, painting.canvas.noise(filling, 0.6)))
    if filling.dark:
        return cartilage * filling.dark * texture, False
    if fluid < 1:
        return (cartilage / filling.least_contrast**1.5).clamp_(max=fluid) * texture, False
    if filling.bright:
        return cartilage * filling.bright * texture, True
    return (cartilage * filling.least_contrast).clamp_(min=fluid) * texture, True


def shifted(painting: Painting, distance: Tensor) -> Tensor:
    """The distance to a surface as fat's signal has it, which lies displaced along the read-out."""
    signal = painting.signal
    axis = 1 + painting.seed % 2
    return painting.canvas.slope(distance, axis).mul_(signal.chemical_shift_mm).add_(distance)


def bone_signal(painting: Painting, distance: Tensor, thickness: Tensor) -> tuple[Tensor, Tensor]:
    """That of the bone's share of a voxel, and what chemical shift adds to the tissue beside it."""
    c, signal, bone = painting.canvas, painting.signal, painting.draw(painting.ranges.bone)
    grain, patches = c.noise(bone, bone.grain_size_mm), c.noise(bone, bone.patch_size_mm)
    swelling, waves = c.noise(bone, bone.lesion_size_mm), c.sparse.noise(bone, 14)
    marrow = textured(signal.marrow, (bone.grain_variation, grain), (bone.patch_variation, patches))
    height = painting.limb[2]
    if bone.growth_plate_mm:
        plates = (height - _GROWTH_PLATES_MIDDLE_MM).abs() - bone.growth_plates_apart_mm / 2 + 2.5 * waves
        mix(marrow, signal.strands, c.sheet(c.refined(plates), bone.growth_plate_mm))
    # Under load the trabeculae thicken and leave less room for marrow, for some millimetres below the plate.
    covered = thickness.clamp(0, 1)
    if bone.sclerosis_mm:
        dense = (bone.sclerosis_mm * 0.6 * (1 - swelling) * covered + distance).div_(2.5).clamp_(0, 1)
        marrow *= 1 - dense * (bone.sclerosis_loss + 0.12 * grain).clamp_(max=1)

    shaft = ((height - _JOINT_MIDDLE_MM).abs() - _SHAFT_BEGINS_MM).clamp(0, 40) * bone.shaft_thickening
    cortex = c.refined(shaft + bone.cortex_mm) + 0.12 * patches + bone.subchondral_plate_mm * covered
    # With fat displaced, the dark line of the cortex is thick on one side and overlaid on the other.
    fat, solid = c.inside(shifted(painting, distance) + cortex), c.inside(distance)
    spill = (fat - solid).relu_() * marrow
    share = torch.minimum(fat, solid) / solid.clamp(min=1e-3)
    inner = mix(torch.full_like(marrow, bone.cortex), marrow, share)
    if bone.lesion:  # it is water, and so is not displaced
        lesions = ((swelling + 0.25 * patches - bone.lesion_threshold) * bone.lesion_steepness).clamp_(0, 1)
        lesions *= c.inside(distance + cortex)
        mix(inner, textured(signal.fluid * bone.lesion, (bone.grain_variation, grain)), lesions)
    return inner, spill
