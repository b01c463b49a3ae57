"""Triangle meshes in world coordinates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from zoo_core.imaging.geometry import Grid


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray
    faces: np.ndarray
    """Anticlockwise, seen from the outside."""

    @classmethod
    def around(
        cls, field: np.ndarray, grid: Grid, level: float, within: np.ndarray | None = None
    ) -> Mesh | None:
        """The surface of where `field` exceeds `level`. It is open where the grid, or `within`, ends."""
        from skimage.measure import marching_cubes

        # The triangles have a handedness. With the heavy end first, a mirror image gives the mirror mesh.
        step = -1 if np.abs(field).sum(axis=(1, 2)) @ np.linspace(-1, 1, len(field)) > 0 else 1
        field, within = field[::step].copy(), None if within is None else within[::step].copy()
        try:
            vertices, faces, _, _ = marching_cubes(field, level, gradient_direction="ascent", mask=within)
        except (ValueError, RuntimeError):  # the level is nowhere crossed
            return None
        if step < 0:
            vertices[:, 0], faces = len(field) - 1 - vertices[:, 0], faces[:, ::-1]
        return cls(grid.to_world(vertices), faces)

    @cached_property
    def _area_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """For each vertex: a third of the vector areas, and of the areas, of the faces around it."""
        a, b, c = (self.vertices[corner] for corner in self.faces.T)
        vectors = np.cross(b - a, c - a) / 6
        columns = (*vectors.T, np.linalg.norm(vectors, axis=1))
        sums = [
            np.bincount(self.faces.ravel(), np.repeat(column, 3), len(self.vertices)) for column in columns
        ]
        return np.stack(sums[:3], axis=1), sums[3]

    @property
    def areas(self) -> np.ndarray:
        return self._area_vectors[1]

    def normals(self, rounds: int) -> np.ndarray:
        return unit(self.smoothed(self._area_vectors[0], rounds))

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """Multiplying by it averages a value over each vertex's neighbours."""
        start, end = self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()
        edges = sparse.csr_array((np.ones(len(start), np.float32), (start, end)), (len(self.vertices),) * 2)
        edges = edges + edges.T
        edges.data /= np.repeat(np.maximum(edges.sum(axis=1), 1), np.diff(edges.indptr))
        return edges

    def smoothed(self, values: np.ndarray, rounds: int) -> np.ndarray:
        for _ in range(rounds):
            values = self.neighbours @ values
        return values

    def largest_around(self, values: np.ndarray) -> np.ndarray:
        """Of values that are not negative."""
        edges = self.neighbours
        return np.maximum.reduceat(np.append(values[edges.indices], 0), edges.indptr[:-1])

    def grown(self, chosen: np.ndarray, rings: int) -> np.ndarray:
        return self.smoothed(chosen.astype(np.float32), rings) > 0 if rings else chosen

    def pieces(self, chosen: np.ndarray) -> np.ndarray:
        """For each chosen vertex the number of its connected piece, from 1; 0 for the others."""
        numbers, indices = np.zeros(len(chosen), int), np.flatnonzero(chosen)
        numbers[indices] = 1 + connected_components(self.neighbours[indices][:, indices], directed=False)[1]
        return numbers

    def part(self, chosen: np.ndarray) -> Mesh:
        """The chosen vertices, in their order, and the faces that have only those."""
        faces = self.faces[chosen[self.faces].all(axis=1)]
        return Mesh(self.vertices[chosen], (np.cumsum(chosen) - 1)[faces])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)
