# The pipelines that ship with zoo. docs/registry.md describes every key.
version: 1

pipelines:
  collab-knee:
    description: Three agents trained jointly with a discriminator, sized for a CPU (the paper's P2)
    weights:
      package: zoo_plugins.knee
      folder: weights/collab-knee
      sha256: "ae6de8cd9e9be63a64cbf18a652a81f320e0f1d0c13651435d97713b168eaafb"
    scheme: knee
    grid:
      spacing_mm: [0.7, 0.365, 0.365]
      coarse_spacing_mm: [1.4, 1.4, 1.4]
      extent_mm: [20, 450]
    agents:
      femoral: {label: 1, roi: [144, 256, 192], lies_on: femur, faces: tibia}
      tibial: {label: 2, roi: [144, 208, 96], lies_on: tibia, faces: femur}
      patellar: {label: 3, roi: [96, 96, 160], lies_on: patella, faces: femur}
    context: [femur, tibia, patella]
    placement:
      align: [4, 8, 8]
      localizer_weight: 0.5
      min_context_mm3: 2000
      min_piece_mm3: 10
      max_cut_mm2: 10
      max_roi_outside: 0.2
    localizer:
      name: vnet
      options: {widths: [16, 32, 48, 64], convolutions: [1, 2, 2, 2], stem_stride: [2, 2, 2], activation: relu}
    backbone:
      name: attention-vnet
      options: {stem_stride: [1, 2, 2], activation: relu}
    skip: attention
    fuser: roi
    discriminator:
      name: residual
      options: {widths: [8, 16, 24, 32, 48], convolutions: [1, 1, 1, 1, 1], stem_stride: [1, 2, 2], activation: relu}
    analysis: knee
    example: knee-phantom
    training:
      data: {name: knee-label-maps, options: {scheme: oai-uq}}
      mirror_axis: 0
      store_as: float16
      localizer:
        steps: 6600
        batch: 2
        replayed: 1
        patch: [64, 80, 80]
        optimizer: {method: muon, lr: 0.004, weight_decay: 0.05}
        dice_weight: 1
        freeze_norms_after: 0.75
      shared:
        steps: 8000
        batch: 3
        replayed: 1
        patch: [24, 80, 80]
        optimizer: {method: muon, lr: 0.003, weight_decay: 0.05}
        dice_weight: 1
        freeze_norms_after: 0.75
      agents:
        steps: 1000
        batch: 2
        patch: [32, 96, 96]
        optimizer: {method: muon, lr: 0.0006}
        dice_weight: 1
        freeze_norms_after: 0
      joint:
        steps: 160
        batch: 1
        patch: [72, 160, 128]
        optimizer: {method: muon, lr: 0.0001}
        discriminator_optimizer: {method: adam, lr: 0.001}
        adversarial_weight: 0.01
        hard_masks: true
        dice_weight: 1
        freeze_norms_after: 0

  solo-knee:
    extends: collab-knee
    description: The three agents without joint learning (the paper's P1)
    discriminator: null
    training: {joint: {steps: 0}}

  coarse-knee:
    extends: solo-knee
    description: The localizer alone (the paper's C0)
    backbone: null
    skip: null
    fuser: null

  denseaspp-d1-knee:
    extends: collab-knee
    description: DenseASPP at both down-sampled levels of the agents (the paper's D1)
    backbone:
      name: denseaspp
      options: {variant: d1, stem_stride: [1, 2, 2], activation: relu}

  denseaspp-d2-knee:
    extends: denseaspp-d1-knee
    description: DenseASPP at the deepest level of the agents (the paper's D2)
    backbone: {options: {variant: d2}}

  # docs/paper.md says which of these the paper states, and which it leaves open.
  collab-knee-paper:
    extends: collab-knee
    description: P2 with every size, layer and training setting that the paper states; needs a GPU
    grid: {coarse_spacing_mm: [0.7, 0.73, 0.73]}
    placement: {align: [4, 4, 4], localizer_weight: 0}
    localizer:
      options: {widths: [16, 32, 64, 128], convolutions: [1, 2, 3, 3], stem_stride: [1, 1, 1], activation: prelu}
    backbone:
      options: {widths: [8, 16, 32], stem_stride: [1, 1, 1], activation: prelu}
    discriminator:
      options: {widths: [4, 8, 16, 32, 64], stem_stride: [1, 1, 1], activation: prelu}
    training:
      store_as: float32
      localizer: &whole-volumes
        steps: 12000
        batch: 1
        replayed: 0
        patch: null
        optimizer: &adam {method: adam, lr: 0.001, weight_decay: 0}
        epoch_decay: &decay {factor: 0.95, every_epochs: 10}
        dice_weight: 0
        freeze_norms_after: 1
      shared: {steps: 0}
      agents: *whole-volumes
      joint:
        steps: 12000
        batch: 1
        patch: null
        optimizer: *adam
        discriminator_optimizer: {method: sgd, lr: 0.0002}
        epoch_decay: *decay
        adversarial_weight: 1
        hard_masks: false
        dice_weight: 0
        freeze_norms_after: 1
