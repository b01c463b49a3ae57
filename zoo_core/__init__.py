"""Segment 3D scans with collaborating agents, measure the labels, and train and share pipelines.

The examples in this API open a few small files. `scan.nii.gz` is a toy scan of a bright blob, `labels.nii.gz`
its label map, and `dicom` a folder with one series. `data/manifest.csv` lists four labelled scans, and
`Dataset001_Blobs` is an nnU-Net folder. `my-run` is the folder of a toy pipeline, and `my-registry.yaml`
defines the toy pipeline `blobs` and the comparison `widths`. `knee-labels.nii.gz` is a label map in the
scheme `oai-uq`, which `visits.csv` lists at two visits.
"""

import lazy_loader

from zoo_core.base import defaults

__version__ = defaults.VERSION

# `__init__.pyi` declares the public names. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
