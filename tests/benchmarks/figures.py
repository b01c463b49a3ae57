"""What the benchmarks of accuracy share."""

import numpy as np

import zoo_core

MAIN_REGIONS = ("femoral", "tibial", "medial_tibial", "lateral_tibial", "patellar")


def findings(pipeline, image):
    """Of a scan or a volume: its segmentation, and what the analysis makes of that."""
    scan = image if isinstance(image, zoo_core.Scan) else zoo_core.Scan(image)
    segmentation = pipeline.segment(scan)
    return segmentation, pipeline.analyse(scan, segmentation)


def thickness(found, key="mean_thickness_mm"):
    """Of each main region; NaN where there is none."""
    return np.array([found.measurements[region][key] for region in MAIN_REGIONS], float)


def show(title, values, remark=""):
    print(f"{title:44}", *(f"{value:6.3f}" for value in values), remark, flush=True)
