"""Voxels and an affine, from and to the images of nibabel, SimpleITK, TorchIO and torch."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import nibabel
import numpy as np

from zoo_core.base.errors import InputError, WrongType

if TYPE_CHECKING:
    import SimpleITK

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_SAME_FORM_MM = 0.1
_ACCEPTED = (
    "a zoo_core.Volume; a nibabel, TorchIO or SimpleITK image; or a numpy array or a torch tensor together "
    "with its affine, as in Volume(voxels, affine)"
)


def _is(value: object, library: str, kind: str) -> bool:
    """Test an object's type without importing its library. Whoever holds such an object has imported it."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], kind))


def voxels_and_affine(image: Any, affine: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return an image's voxels and its affine to RAS millimetres. A given affine replaces its own."""
    if isinstance(image, nibabel.spatialimages.SpatialImage):
        is_nifti = isinstance(image.header, nibabel.Nifti1Header) and affine is None
        voxels, own = np.asanyarray(image.dataobj), nifti_affine(image.header) if is_nifti else image.affine
        voxels = voxels.reshape(voxels.shape[:3]) if set(voxels.shape[3:]) == {1} else voxels
    elif _is(image, "torchio", "Image"):
        voxels, own = _as_array(image.data), image.affine
    elif _is(image, "SimpleITK", "Image"):
        voxels, own = from_simpleitk(image)
    elif isinstance(image, np.ndarray) or _is(image, "torch", "Tensor"):
        voxels, own = _as_array(image), None
    else:
        raise WrongType(f"an object of type {type(image).__name__} is no image; give a path; {_ACCEPTED}")
    if affine is None and own is None:
        raise WrongType(f"voxels alone do not say where they lie; give {_ACCEPTED}")
    return voxels, np.asarray(_as_array(own if affine is None else affine), float)


def _as_array(values: Any) -> np.ndarray:
    """Convert to a numpy array. A tensor loses its leading batch and channel axes if they have length 1."""
    if not _is(values, "torch", "Tensor"):
        return np.asarray(values)
    while values.dim() > 3 and len(values) == 1:
        values = values[0]
    values = values.detach().cpu()
    return (values.float() if values.dtype == sys.modules["torch"].bfloat16 else values).numpy()


def nifti_affine(header: Any) -> np.ndarray:
    """Return the sform, or else the qform, in millimetres.

    A header with neither is refused, whereas nibabel would invent an affine.
    """
    forms = [form for form, code in (header.get_sform(coded=True), header.get_qform(coded=True)) if code]
    if not forms:
        raise InputError("the header holds no orientation (its qform and sform codes are both 0)")
    rightward = [np.linalg.pinv(form[:3, :3])[:, 0] for form in forms]
    if len({np.linalg.det(form) > 0 for form in forms}) > 1 or rightward[0] @ rightward[-1] < 0:
        raise InputError("the header's qform and sform disagree on left and right")
    return _in_mm(forms[0], header)


def _in_mm(form: np.ndarray, header: Any) -> np.ndarray:
    affine = np.array(form, dtype=float)
    affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    return affine


class NiftiForms(NamedTuple):
    """What a NIfTI header holds beside its sform. By the codes, ITK may prefer the qform."""

    qform: np.ndarray
    qform_code: int
    sform_code: int
    apart_mm: float
    """The farthest that the two forms place one voxel apart."""


def differing_forms(header: Any) -> NiftiForms | None:
    """Return None unless the header has both forms, and they differ by more than rounding."""
    (sform, sform_code), (qform, qform_code) = header.get_sform(coded=True), header.get_qform(coded=True)
    if not (sform_code and qform_code):
        return None
    sform, qform = _in_mm(sform, header), _in_mm(qform, header)
    corners = np.indices((2, 2, 2, 1)).reshape(4, -1).T * (*header.get_data_shape()[:3], 0) + (0, 0, 0, 1)
    apart = float(np.linalg.norm(corners @ (sform - qform).T, axis=1).max())
    return NiftiForms(qform, int(qform_code), int(sform_code), apart) if apart > _SAME_FORM_MM else None


def _storable(voxels: np.ndarray) -> np.ndarray:
    """Convert the voxels to a type that image files can hold."""
    wider = {"bool": np.uint8, "float16": np.float32}
    return voxels.astype(wider[voxels.dtype.name]) if voxels.dtype.name in wider else voxels


def to_nibabel(voxels: np.ndarray, affine: np.ndarray) -> nibabel.Nifti1Image:
    """Make a NIfTI image with a fresh header, so that nothing is rescaled and no input's text is kept."""
    voxels = _storable(voxels)
    image = nibabel.Nifti1Image(voxels, affine, dtype=voxels.dtype)
    image.set_qform(affine, code="scanner")
    image.set_sform(affine, code="scanner")
    image.header.set_xyzt_units("mm")
    return image


def from_simpleitk(image: SimpleITK.Image) -> tuple[np.ndarray, np.ndarray]:
    import SimpleITK

    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError("the SimpleITK image must be three-dimensional, with one value in each voxel")
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    return SimpleITK.GetArrayFromImage(image).T, LPS_TO_RAS @ affine


def to_simpleitk(voxels: np.ndarray, affine: np.ndarray) -> SimpleITK.Image:
    import SimpleITK

    image, lps = SimpleITK.GetImageFromArray(_storable(voxels).T), LPS_TO_RAS @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    return image
