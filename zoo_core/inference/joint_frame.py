"""The axes of a joint that lies askew in its scan, so that the networks can see it upright."""

import numpy as np
from scipy.spatial.transform import Rotation

from zoo_core.imaging.geometry import Grid
from zoo_core.interfaces.values import Probabilities
from zoo_core.registry.config import JointAxes

_MOST_DEGREES = 50.0  # a joint that seems turned further has a wrong header, which must not be hidden
_LEAST_VOXELS = 100
_LEAST_ELONGATION = 1.1


def joint_frame(coarse: Probabilities, joint: JointAxes, source: Grid) -> Grid | None:
    """A grid along the joint's axes that covers `source`; None if the axes of `coarse` will do."""
    grid = coarse.grid
    at, below, above = (
        np.argwhere(coarse.of(name).numpy() > 0.5) * grid.spacing
        for name in (joint.at, joint.below, joint.above)
    )
    if len(at) < _LEAST_VOXELS:
        return None
    centre = (at.min(axis=0) + at.max(axis=0)) / 2
    below, above = (bone[np.linalg.norm(bone - centre, axis=1) < joint.radius_mm] for bone in (below, above))
    if min(len(below), len(above)) < _LEAST_VOXELS:
        return None
    up = above.mean(axis=0) - below.mean(axis=0)
    turn = Rotation.align_vectors([up], [(0, 0, 1)])[0]
    turn *= Rotation.from_euler("z", _widest_direction(turn.inv().apply(at)[:, :2]))
    if not joint.max_degrees < np.degrees(turn.magnitude()) < _MOST_DEGREES:
        return None
    return source.along(grid.affine[:3, :3] / grid.spacing @ turn.as_matrix())


def _widest_direction(points: np.ndarray) -> float:
    """In radians from the first axis. It is 0 unless the points are clearly widest nearer that axis."""
    variances, directions = np.linalg.eigh(np.cov(points.T))
    x, y = directions[:, -1]
    is_clear = variances[-1] > _LEAST_ELONGATION**2 * variances[0] and abs(x) > abs(y) / 2
    return float(np.arctan(y / x)) if is_clear else 0.0
