"""How a knee lies in the scanner, and how far it is bent."""

from dataclasses import dataclass, field

import numpy as np
import torch
from nibabel.affines import apply_affine
from scipy.spatial.transform import Rotation
from torch import Tensor

from zoo_core.imaging import Grid
from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.canvas import world_axes
from zoo_plugins.knee.rendering.draws import Drawn

_WAVE_RADIANS_PER_MM = (0.03, 0.1)
_USUAL_CENTRE_MM = (0, 0, 10)  # of a field of view
_CONTACT_PERCENTILE = 1
_CONTACT_POINTS = 1500
_NEAR_PLATEAU_MM = 8


@dataclass(frozen=True)
class Placement:
    """From the scanner's millimetres to the anatomy's: a matrix, and a sine wave for each of its entries."""

    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))
    waves: np.ndarray = field(default_factory=lambda: np.zeros((3, 3, 3)))
    """For each entry: amplitude, radians a millimetre, and phase."""

    def anatomical(self, grid: Grid) -> list[Tensor]:
        axes, position = world_axes(grid), []
        for row, waves in zip(self.matrix, self.waves, strict=True):
            x, y, z = (
                torch.from_numpy(entry * axis + height * np.sin(rate * axis + phase)).float()
                for entry, axis, (height, rate, phase) in zip(row, axes, waves, strict=True)
            )
            position.append(x[:, None, None] + y[:, None] + z)
        return position


def place(pose: Drawn, flexion_degrees: float) -> Placement:
    """The thigh and the shin share the flexion, as they do on a cushion."""
    axis = pose.rng.normal(size=3)
    tilt = axis / np.linalg.norm(axis) * (pose.steep_tilt_degrees or pose.tilt_degrees)
    turn = Rotation.from_rotvec([[flexion_degrees / 2, 0, 0], tilt], degrees=True).as_matrix()
    scale = (1 + pose.rng.uniform(-1, 1, 3) * pose.stretch) / pose.size
    if pose.mirrored:
        scale[0] *= -1
    slowest, fastest = _WAVE_RADIANS_PER_MM
    waves = pose.rng.uniform((0, slowest, 0), (abs(pose.warp_mm), fastest, 2 * np.pi), (3, 3, 3))
    return Placement(scale[:, None] * (turn[0] @ turn[1]), waves)


def field_of_view(view: Drawn) -> Grid:
    extent = np.array([view.width_mm, view.depth_mm, view.height_mm])
    centre = _USUAL_CENTRE_MM + view.rng.normal(size=3) * view.off_centre_mm
    axis = view.rng.integers(3)
    centre[axis] += view.rng.choice([-1, 1]) * view.cut_share * extent[axis]
    return Grid.centred(np.ceil(extent).astype(int).tolist(), (1, 1, 1), centre)


def bent(knee: Anatomy, bend: Drawn) -> Anatomy:
    """The femur rolls on the tibia, which stays where it is, and the patella glides down the trochlea."""
    if not (bend.flexion_degrees or bend.patella_raised_mm or bend.approach_mm):
        return knee
    centre = _condyles_centre(knee)
    femur = _turn_about(centre, bend.flexion_degrees)
    plateau = knee.points["tibia"][knee.points["tibia"][:, 2] > -_NEAR_PLATEAU_MM]
    below = np.concatenate([knee.points["tibial"], plateau])
    wanted = _gap_to_femur(knee, below) - bend.approach_mm
    for _ in range(2):
        femur[2, 3] += wanted - _gap_to_femur(knee, apply_affine(np.linalg.inv(femur), below))

    # The patella's motion is found against the femur as it lies in the label map.
    kneecap = np.concatenate([knee.points["patellar"], knee.points["patella"]])
    patella = _turn_about(centre, -bend.flexion_degrees * bend.patellar_glide)
    patella[2, 3] += bend.patella_raised_mm
    outward = (apply_affine(patella, kneecap).mean(axis=0) - centre) * (0, 1, 0.5)
    outward /= np.linalg.norm(outward)
    wanted = _gap_to_femur(knee, kneecap) - bend.approach_mm
    for _ in range(3):
        patella[:3, 3] += outward * (wanted - _gap_to_femur(knee, apply_affine(patella, kneecap)))
    return knee.with_motions(np.stack([femur, np.eye(4), femur @ patella]))


def _condyles_centre(knee: Anatomy) -> np.ndarray:
    """The middle of the femur's end, which lies near the axis that the knee bends about."""
    femur = knee.points["femur"]
    end = femur[femur[:, 2] < femur[:, 2].min() + 1.2 * knee.plateau_radii[0]]
    low, high = end.min(axis=0), end.max(axis=0)
    return (low + high) / 2


def _turn_about(centre: np.ndarray, degrees: float) -> np.ndarray:
    """About the left-right axis. A positive turn takes what lies above `centre` backward."""
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([degrees, 0, 0], degrees=True).as_matrix()
    turn[:3, 3] = centre - turn[:3, :3] @ centre
    return turn


def _gap_to_femur(knee: Anatomy, points: np.ndarray) -> float:
    distances = knee.coated_distance(0, points[:: 1 + len(points) // _CONTACT_POINTS])
    return float(np.percentile(distances, _CONTACT_PERCENTILE))
