# The pipelines that ship with zoo. docs/registry.md describes every key.
version: 1

pipelines:
  collab-knee:
    extends: compact-knee
    description: The default. Agents that know how bright the scan's cartilage is, and label bone and fluid too
    weights:
      package: zoo_plugins.knee
      folder: weights/collab-knee
      sha256: "2323fa0fcdf2e8020d2138b1183e45a7b20379acd7962ee96a373c2f2f102785"
    agents:
      femoral: {further: [femur, fluid]}
      tibial: {further: [tibia, fluid]}
      patellar: {further: [patella, fluid]}
    grid: {joint_axes: {at: tibial, below: tibia, above: femur}}
    scaling: anchored
    placement: {localizer_weight: 0.2}
    analysis:
      options:
        limits:
          doubtful_below: {localizer_confidence: 0.88, agent_confidence: 0.72, agreement: 0.89}
          rejected_below: {localizer_confidence: 0.86, agent_confidence: 0.66, agreement: 0.85}
          thin_slices_rejected_if_all_below: {agent_confidence: 0.72, agreement: 0.88}
    training:
      # The statistics of a small batch would take from the agents what the anchor tells them.
      shared: {patch: [32, 80, 80], optimizer: {lr: 0.0015}, dice_weight: 0.3, freeze_norms_after: 0.2}
      agents: {dice_weight: 0.3}
      joint: {dice_weight: 0.3}

  compact-knee:
    description: Three agents trained jointly with a discriminator, sized for a CPU (the paper's P2)
    weights:
      package: zoo_plugins.knee
      folder: weights/compact-knee
      sha256: "64f58af5b70f04e5274ee1a4f7c257dcebae1ee3fed5d74f46e798d950793ff0"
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
      trim_mm: 1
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
      data: &knee-data
        name: knee-data
        options:
          map_scheme: oai-uq
          augmentation:
            RandomElasticDeformation:
              {num_control_points: 5, max_displacement: 2, locked_borders: 1, label_interpolation: linear, p: 0.1}
            RandomGamma: {log_gamma: 0.3, p: 0.5}
            RandomBiasField: {coefficients: 0.15, order: 2, p: 0.3}
            RandomBlur: {std: 0.4, p: 0.2}
            RandomAnisotropy: {axes: 0, downsampling: [1.5, 3], p: 0.15}
            RandomNoise: {std: 0.08, p: 0.4}
      mix: *knee-data
      mirror_axis: 0
      store_as: float16
      localizer:
        steps: 5000
        batch: 4
        replayed: 3
        patch: [64, 80, 80]
        optimizer: {method: muon, lr: 0.004, weight_decay: 0.05}
        dice_weight: 1
        freeze_norms_after: 0.75
        time_share: 5
      shared:
        steps: 17000
        batch: 4
        replayed: 3
        patch: [24, 80, 80]
        optimizer: {method: muon, lr: 0.003, weight_decay: 0.05}
        dice_weight: 1
        freeze_norms_after: 0.75
        time_share: 5
      agents:
        steps: 600
        batch: 3
        replayed: 2
        patch: [32, 96, 96]
        optimizer: {method: muon, lr: 0.0006}
        dice_weight: 1
        freeze_norms_after: 0
        validation_samples: 24
        time_share: 3
      joint:
        steps: 400
        batch: 1
        patch: [48, 112, 112]
        optimizer: {method: muon, lr: 0.0002}
        discriminator_optimizer: {method: adam, lr: 0.001}
        adversarial_weight: 0.05
        hard_masks: true
        dice_weight: 1
        freeze_norms_after: 0
        validation_samples: 16
        time_share: 1
      fine_tuning:
        localizer: {steps: 500, optimizer: {lr: 0.0004}, freeze_norms_after: 0, time_share: 2}
        agents: {steps: 600, time_share: 7}
        joint: {steps: 0}

  solo-knee:
    extends: compact-knee
    description: The three agents without joint learning (the paper's P1)
    weights:
      package: zoo_plugins.knee
      folder: weights/solo-knee
      sha256: "58a966b1e8a82839f9801a69c739cb9c3f58501762fecad46f3bd0270273b04a"
    discriminator: null

  coarse-knee:
    extends: solo-knee
    description: The localizer alone (the paper's C0)
    weights:
      package: zoo_plugins.knee
      folder: weights/coarse-knee
      sha256: "a24eca917fbb1f316f89e40e2cb91e468e1c5232a32f7bbb99ab10c06deb41e8"
    backbone: null
    skip: null
    fuser: null

  denseaspp-d1-knee:
    extends: compact-knee
    description: DenseASPP at both down-sampled levels of the agents (the paper's D1)
    weights:
      package: zoo_plugins.knee
      folder: weights/denseaspp-d1-knee
      sha256: "37bcbe329934cfd3371e8d3db5558c581331a3d2bd6801278d8e75764bbc4362"
    backbone:
      name: denseaspp
      options: {variant: d1, stem_stride: [1, 2, 2], activation: relu}

  denseaspp-d2-knee:
    extends: denseaspp-d1-knee
    description: DenseASPP at the deepest level of the agents (the paper's D2)
    weights:
      package: zoo_plugins.knee
      folder: weights/denseaspp-d2-knee
      sha256: "7c01401254da7ae04fd833b833950cadf4b48c162409cad30000724f8b1d4af7"
    backbone: {options: {variant: d2}}

  timm-knee:
    extends: compact-knee
    description: Agents with a pretrained 2D encoder of timm over stacks of slices
    backbone: timm
    training:
      shared: {patch: [12, 80, 80], batch: 4, optimizer: {lr: 0.001}}
      agents: {patch: [16, 96, 96], optimizer: {lr: 0.0002}}

  segresnet-knee:
    extends: coarse-knee
    description: MONAI's SegResNet as one network for the whole scan, the rival in `zoo compare`
    localizer: segresnet
    grid: {coarse_spacing_mm: [1, 1, 1]}
    agents:
      femoral: &no-bones {lies_on: null, faces: null}
      tibial: *no-bones
      patellar: *no-bones
    context: []
    training: {localizer: {patch: [48, 48, 48], optimizer: {lr: 0.006}}}

  # docs/paper.md says which of these the paper states, and which it leaves open.
  collab-knee-paper:
    extends: compact-knee
    description: P2 with every size, layer and training setting that the paper states; needs a GPU
    grid: {coarse_spacing_mm: [0.7, 0.73, 0.73]}
    placement: {align: [4, 4, 4], trim_mm: null, localizer_weight: 0}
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

comparisons:
  paper:
    arms: {C0: coarse-knee, D1: denseaspp-d1-knee, D2: denseaspp-d2-knee, P1: solo-knee, P2: compact-knee}
    rivals: {SegResNet: segresnet-knee}
    baseline: P2
    set: {training.data.options.test_share: 0.2}

# What the values of a label map mean. `background` lists the tissues that zoo does not label.
schemes:
  knee: {femoral: 1, tibial: 2, patellar: 3}
  oai-uq: {femoral: 2, tibial: 4, patellar: 6, femur: [1, 7], tibia: [3, 8], patella: [5, 9]}
  oai-zib: {femoral: 2, tibial: 4, femur: 1, tibia: 3}
  oaizib-cm: {femoral: 2, tibial: [4, 5], femur: 1, tibia: 3}
  iwoai: {femoral: 1, tibial: [2, 3], patellar: 4, background: [5, 6]}
  skm-tea: {femoral: 2, tibial: [3, 4], patellar: 1, background: [5, 6]}
  pymskt: {femoral: 1, tibial: [2, 3], patellar: 4, femur: 5, tibia: 6, patella: 7, background: [8, 9, 10]}
