"""How often the verdict is right: on rendered knees that are degraded step by step, and on clean ones."""

import argparse

import numpy as np
from scipy import ndimage

import zoo_core
from tests import public_data
from tests.benchmarks.figures import findings
from tests.helpers import scores

SPACING = (1.0, 0.5, 0.5)


def noisy(image, level, rng):
    return np.hypot(image + rng.normal(0, level, image.shape), rng.normal(0, level, image.shape))


def blurred(image, millimetres, rng):
    return ndimage.gaussian_filter(image, np.divide(millimetres, SPACING))


def moved(image, millimetres, rng):
    """The knee lies elsewhere for each of eight bands of k-space."""
    spectrum, frequencies = np.fft.fft2(image), np.fft.fftfreq(image.shape[2], SPACING[2])
    for band in np.array_split(rng.permutation(image.shape[1]), 8):
        spectrum[:, band] *= np.exp(2j * np.pi * frequencies * rng.normal(0, millimetres))
    return np.abs(np.fft.ifft2(spectrum))


STEPS = {noisy: (0.3, 0.6, 0.9, 1.3), blurred: (1, 1.7, 2.5), moved: (1, 2.5, 6)}


def judge(pipeline, title, image, affine, truth):
    segmentation, found = findings(pipeline, zoo_core.Volume(image.astype(np.float32), affine))
    dice = np.mean(scores(segmentation.labels.voxels, truth))
    figures = " ".join(f"{value:.3f}" for value in found.quality.values())
    print(f"{title:28} Dice {dice:.2f} | {figures} | {found.rejection or 'ok'}", flush=True)
    return dice, bool(found.rejection)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("val", "test"), default="test", help="set the limits on val")
    parser.add_argument("--only", choices=("degraded", "clean"))
    arguments, pipeline, rng = parser.parse_args(), zoo_core.load_pipeline(), np.random.default_rng(0)
    degraded, clean = [], []
    for name, scan, truth in (
        public_data.rendered(arguments.split, spacing=SPACING) if arguments.only != "clean" else ()
    ):
        for spoil, level in ((spoil, level) for spoil, levels in STEPS.items() for level in levels):
            image = spoil(scan.volume.voxels, level, rng)
            degraded.append(
                judge(pipeline, f"{name} {spoil.__name__} {level}", image, scan.volume.affine, truth)
            )
    for name, scan, truth in public_data.rendered(spacing=SPACING) if arguments.only != "degraded" else ():
        clean.append(judge(pipeline, name, scan.volume.voxels, scan.volume.affine, truth))
    groups = {
        "degraded, Dice below 0.6": [rejected for dice, rejected in degraded if dice < 0.6],
        "degraded, Dice 0.6 to 0.8": [rejected for dice, rejected in degraded if 0.6 <= dice < 0.8],
        "degraded, Dice from 0.8": [rejected for dice, rejected in degraded if dice >= 0.8],
        "clean, of every split": [rejected for _, rejected in clean],
    }
    for title, verdicts in groups.items():
        print(f"{title}: {sum(verdicts)} of {len(verdicts)} rejected")


if __name__ == "__main__":
    main()
