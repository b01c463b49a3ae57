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
    """A triangle mesh in world coordinates.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.imaging import Mesh
        >>> corners = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]])
        >>> triangle = Mesh(corners, faces=np.array([[0, 1, 2]]))
        >>> triangle.areas.tolist()
        [1.0, 1.0, 1.0]
        >>> triangle.normals(rounds=0)[0].tolist()
        [0.0, 0.0, 1.0]
    """

    vertices: np.ndarray
    """The world coordinates (N, 3) of the vertices, in millimetres."""
    faces: np.ndarray
    """The three vertex indices (M, 3) of each triangle, anticlockwise as seen from the outside."""

    @classmethod
    def around(
        cls, field: np.ndarray, grid: Grid, level: float, within: np.ndarray | None = None
    ) -> Mesh | None:
        """Extract the surface of the region in which `field` exceeds `level`, by marching cubes.

        Args:
            field: A 3D array of values.
            grid: Where those values lie.
            level: The value on the surface.
            within: A mask outside which no surface is made.

        Returns:
            The surface, which is open where the grid or `within` ends. None if `field` never crosses `level`.
        """
        from skimage.measure import marching_cubes

        # Marching cubes is not symmetric under mirroring. Putting the half with the larger values first
        # makes a mirrored field give exactly the mirrored mesh.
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
        """The area in mm² that each vertex stands for: a third of that of the triangles around it."""
        return self._area_vectors[1]

    def normals(self, rounds: int) -> np.ndarray:
        """Return the outward unit normal (N, 3) of each vertex, after `rounds` of smoothing."""
        return unit(self.smoothed(self._area_vectors[0], rounds))

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """A sparse matrix that, multiplied with values at the vertices, averages each one's neighbours."""
        start, end = self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()
        edges = sparse.csr_array((np.ones(len(start), np.float32), (start, end)), (len(self.vertices),) * 2)
        edges = edges + edges.T
        edges.data /= np.repeat(np.maximum(edges.sum(axis=1), 1), np.diff(edges.indptr))
        return edges

    def smoothed(self, values: np.ndarray, rounds: int) -> np.ndarray:
        """Replace the value at each vertex by the mean of its neighbours' values, `rounds` times over."""
        for _ in range(rounds):
            values = self.neighbours @ values
        return values

    def largest_around(self, values: np.ndarray) -> np.ndarray:
        """Return for each vertex the largest of its neighbours' `values`, which must not be negative."""
        edges = self.neighbours
        return np.maximum.reduceat(np.append(values[edges.indices], 0), edges.indptr[:-1])

    def grown(self, chosen: np.ndarray, rings: int) -> np.ndarray:
        """Dilate the boolean vertex mask `chosen` by `rings` steps along the edges."""
        return self.smoothed(chosen.astype(np.float32), rings) > 0 if rings else chosen

    def pieces(self, chosen: np.ndarray) -> np.ndarray:
        """Number the connected components of the vertex mask `chosen` from 1. Other vertices get 0."""
        numbers, indices = np.zeros(len(chosen), int), np.flatnonzero(chosen)
        numbers[indices] = 1 + connected_components(self.neighbours[indices][:, indices], directed=False)[1]
        return numbers

    def part(self, chosen: np.ndarray) -> Mesh:
        """Return the mesh of the `chosen` vertices, in their order, with the faces that use only those."""
        faces = self.faces[chosen[self.faces].all(axis=1)]
        return Mesh(self.vertices[chosen], (np.cumsum(chosen) - 1)[faces])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1.

    Args:
        vectors: An array whose last axis holds the components.

    Returns:
        An array of the same shape. A zero vector stays zero.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.imaging import unit
        >>> unit(np.array([[3.0, 4, 0], [0, 0, 0]])).tolist()
        [[0.6, 0.8, 0.0], [0.0, 0.0, 0.0]]
    """
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)
