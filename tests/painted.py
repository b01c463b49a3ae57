"""Defects and artefacts painted into a real scan, where zoo has found cartilage. Never for training."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tests.helpers import turned
from zoo_core import Volume
from zoo_plugins.knee.tissues import CARTILAGES

FLUID, DARK = 1.6, 0.35  # as multiples of the cartilage's signal around a defect
GRAIN = 0.06
EDGE_BLUR_MM = 0.2
LOCAL_SIGNAL_MM = 5.0
DISCS = {6: (7, 4, 3), 18: (3, 2, 1)}  # for each diameter, how many each plate gets
BETWEEN_DISCS_MM = 4
ERODED_MM = 0.5


@dataclass(frozen=True)
class Plate:
    """The labelled voxels of one cartilage, each with the nearest point of its bone's surface."""

    surface: object
    indices: np.ndarray
    points: np.ndarray
    vertex: np.ndarray

    @property
    def height_mm(self):
        offsets = self.points - self.surface.mesh.vertices[self.vertex]
        return (offsets * self.surface.normals[self.vertex]).sum(axis=1)


class Painter:
    def __init__(self, volume, segmentation, found):
        """`volume` is in canonical order."""
        self.volume, self.labels, self.plates = volume, segmentation.labels.voxels, {}
        for label, name in enumerate(CARTILAGES, start=1):
            indices = np.argwhere(self.labels == label)
            points, surface = volume.grid.to_world(indices), found.surfaces[name]
            self.plates[name] = Plate(
                surface, indices, points, KDTree(surface.mesh.vertices).query(points)[1]
            )

    def discs(self, diameter_mm, filling=FLUID, wall_mm=0, seed=0):
        """The painted scan, and the mask of the discs. They lie in the thicker half of each plate.

        Sloping walls begin `wall_mm` outside a disc, and reach the bone at its edge.
        """
        rng, radius = np.random.default_rng(seed), diameter_mm / 2
        replaced, core = np.zeros((2, *self.labels.shape), bool)
        for plate, count in zip(self.plates.values(), DISCS[diameter_mm], strict=True):
            vertices, thickness = plate.surface.mesh.vertices, plate.surface.thickness_mm
            free = thickness > np.median(thickness[thickness > 0])
            for _ in range(count):
                if not free.any():
                    break
                index = rng.choice(np.flatnonzero(free))
                free &= np.linalg.norm(vertices - vertices[index], axis=1) > diameter_mm + BETWEEN_DISCS_MM
                offsets, normal = plate.points - vertices[index], plate.surface.normals[index]
                outside = np.linalg.norm(np.cross(offsets, normal), axis=1) - radius
                outside[abs(offsets @ normal) > radius + 5] = np.inf
                height = plate.height_mm / thickness[plate.vertex].clip(0.5)
                core[tuple(plate.indices[outside < 0].T)] = True
                replaced[tuple(plate.indices[outside < wall_mm * height.clip(0, 1)].T)] = True
        return self._filled(replaced.astype(np.float32), filling, rng), core

    def eroded(self, name, side):
        """The scan with the surface turned to fluid on the right (1) or left (-1) half of a plate."""
        plate, replaced = self.plates[name], np.zeros(self.labels.shape, np.float32)
        normals = plate.surface.normals[plate.vertex]
        voxel_mm = np.linalg.norm(normals @ self.volume.affine[:3, :3], axis=1)
        depth = plate.surface.thickness_mm[plate.vertex] - plate.height_mm
        share = (0.5 + (ERODED_MM - depth) / voxel_mm).clip(0, 1)
        replaced[tuple(plate.indices.T)] = share * (side * (plate.points[:, 0] - self.middle(name)) > 0)
        return self._filled(replaced, FLUID, np.random.default_rng(0)), replaced

    def middle(self, name):
        return np.median(self.plates[name].points[:, 0])

    def _filled(self, replaced, filling, rng):
        voxels, spacing = self.volume.voxels.astype(np.float32), self.volume.grid.spacing
        fill = voxels.copy()
        for label, box in enumerate(ndimage.find_objects(self.labels), start=1):
            box = tuple(slice(max(0, part.start - 2), part.stop + 2) for part in box)
            own = self.labels[box] == label
            total, weight = (
                ndimage.gaussian_filter(values, LOCAL_SIGNAL_MM / spacing, truncate=2)
                for values in (voxels[box] * own, own.astype(np.float32))
            )
            near = own | (ndimage.binary_dilation(own, iterations=2) & (self.labels[box] == 0))
            fill[box][near] = filling * total[near] / weight[near] * rng.normal(1, GRAIN, near.sum())
        share = ndimage.gaussian_filter(replaced, EDGE_BLUR_MM / spacing)
        return Volume(voxels + share * (fill - voxels), self.volume.affine)


def share_seen(pipeline, painted, discs):
    """The share of the discs that is no longer labelled."""
    return float((pipeline.segment(painted).labels.voxels[discs] == 0).mean())


def share_of_erosion_seen(pipeline, painter, name, side):
    """The labelled volume that a plate loses, as a share of the volume that was turned to fluid."""
    painted, replaced = painter.eroded(name, side)
    label = 1 + CARTILAGES.index(name)
    lost = (painter.labels == label).sum() - (pipeline.segment(painted).labels.voxels == label).sum()
    return float(lost / replaced.sum())


def degraded(volume, labels, shading=0.0, blur_mm=0.0, noise=0.0, seed=0):
    """With smooth `shading`, the log-ratio across 100 mm; and correlated noise, as a share of cartilage."""
    rng, spacing = np.random.default_rng(seed), volume.grid.spacing
    voxels = ndimage.gaussian_filter(volume.voxels.astype(np.float32), blur_mm / spacing)
    centre = np.argwhere(labels > 0).mean(axis=0)
    axes = np.ogrid[tuple(map(slice, voxels.shape))]
    x, y, z = ((axis - middle) * step / 100 for axis, middle, step in zip(axes, centre, spacing, strict=True))
    a, b, c = (direction := rng.normal(size=3)) / np.linalg.norm(direction)
    voxels *= np.exp(shading * (a * x + b * y + c * z + 0.15 * np.sin(7 * y + 5 * z + seed)))
    grain = ndimage.gaussian_filter(rng.standard_normal(voxels.shape, np.float32), 0.5 / spacing)
    voxels += grain * (noise * np.median(volume.voxels[labels > 0]) / grain.std())
    return Volume(np.abs(voxels), volume.affine)


def posed(volume, degrees, labels=None, margin_mm=0):
    """The knee turned about the middle of its labels, or of its grid. The grid is only padded."""
    about = np.eye(4)
    about[:3, 3] = volume.grid.centre if labels is None else volume.grid.to_world(np.argwhere(labels).mean(0))
    grid = volume.grid.crop(volume.grid.box.grow(np.round(np.divide(margin_mm, volume.grid.spacing))))
    mapping = np.linalg.solve(volume.affine, about @ turned(np.linalg.solve(about, grid.affine), degrees))
    return Volume(
        ndimage.affine_transform(volume.voxels, mapping, output_shape=grid.shape, order=1), grid.affine
    )
