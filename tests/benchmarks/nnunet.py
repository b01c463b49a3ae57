"""Makes nnU-Net's own 3D model for the scan that is named, untrained: its time does not depend on weights."""

import json
import os
import shutil
import sys
from pathlib import Path

import nibabel
import numpy as np
import torch
from nnunetv2.experiment_planning.plan_and_preprocess_api import extract_fingerprints, plan_experiments
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

DATASET = "Dataset001_Knee"


def main(scan):
    raw, image = Path(os.environ["nnUNet_raw"], DATASET), nibabel.load(scan)  # noqa: SIM112
    (raw / "imagesTr").mkdir(parents=True), (raw / "labelsTr").mkdir()
    shutil.copy(scan, raw / "imagesTr" / "knee_0000.nii.gz")
    labels = np.digitize(image.dataobj, (300, 350, 400)).astype(np.uint8)
    nibabel.save(nibabel.Nifti1Image(labels, image.affine), raw / "labelsTr" / "knee.nii.gz")
    description = {
        "channel_names": {"0": "MRI"},
        "labels": {"background": 0, "femoral": 1, "tibial": 2, "patellar": 3},
        "numTraining": 1,
        "file_ending": ".nii.gz",
    }
    (raw / "dataset.json").write_text(json.dumps(description))
    extract_fingerprints([1], num_processes=1, verbose=False)
    plan_experiments([1])
    plans = json.loads(Path(os.environ["nnUNet_preprocessed"], DATASET, "nnUNetPlans.json").read_text())  # noqa: SIM112
    trainer = nnUNetTrainer(
        plans | {"continue_training": False}, "3d_fullres", 0, description, torch.device("cpu")
    )
    Path(trainer.preprocessed_dataset_folder).mkdir()
    Path(trainer.preprocessed_dataset_folder, "none.npz").touch()  # it asks what format the data has
    trainer.initialize()
    trainer.inference_allowed_mirroring_axes = ()
    trainer.save_checkpoint(os.path.join(trainer.output_folder, "checkpoint_final.pth"))
    for name, content in (("plans", plans), ("dataset", description)):
        Path(trainer.output_folder_base, f"{name}.json").write_text(json.dumps(content))
    parameters = sum(parameter.numel() for parameter in trainer.network.parameters())
    print(f"nnU-Net: patch {trainer.configuration_manager.patch_size}, {parameters:,} parameters")


if __name__ == "__main__":
    main(sys.argv[1])
