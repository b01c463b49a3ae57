"""Every range that a rendered image is drawn from. `training.data.options.rendering` changes them.

A signal is a multiple of cartilage's. A `*_variation` is a standard deviation, as a share of the signal.
A `*_threshold` is in standard deviations of a smooth noise: the higher it is, the rarer what it selects.
Positions are in millimetres from the middle of the tibial plateau: y forward and z up.
"""

from typing import Any

from pydantic import Field, NonNegativeFloat, field_validator

from zoo_plugins.knee.rendering.draws import Between, PositiveRange, Range, Ranges, ShareRange, chance


class Pose(Ranges):
    tilt_degrees: Range = Between(0, 20)
    steep_tilt_degrees: Range = Between(15, 40, 0.35)
    """If drawn, it replaces `tilt_degrees`."""
    size: PositiveRange = Between(0.85, 1.2)
    stretch: ShareRange = Between(0.07, 0.07)
    """The most by which one axis is longer or shorter than the others."""
    mirrored: Range = chance(0.5)
    warp_mm: Range = Between(0.5, 1.5)


class Bend(Ranges):
    flexion_degrees: Range = Between(-10, 40, 0.45)
    """Added to the bend that the label map has."""
    patellar_glide: Range = Between(0.5, 0.8)
    """How far the patella goes round the femur, as a share of the flexion."""
    patella_raised_mm: Range = Between(-4, 14, 0.4)
    approach_mm: Range = Between(-0.4, 1.2, 0.6)
    """How much closer the bones come than in the label map."""


class FieldOfView(Ranges):
    width_mm: PositiveRange = Between(80, 140)
    depth_mm: PositiveRange = Between(130, 190)
    height_mm: PositiveRange = Between(120, 190)
    off_centre_mm: Range = Between(4, 10)
    cut_share: ShareRange = Between(0.15, 0.45, 0.12)
    """It is moved by this share of one side, so that it may cut the joint."""
    zero_filled: Range = chance(0.15)
    """The image is 0 beyond a slanted plane, as one is that was resampled."""


class Sequence(Ranges):
    """The signals in one family of MR sequences."""

    share: NonNegativeFloat
    """Of the images, against the other families' shares."""
    fat: Range
    marrow: Range
    muscle: Range
    fluid: Range
    meniscus: Range
    tendon: Range
    strands: Range
    """Of the fibrous strands in fat."""
    deep_loss: ShareRange
    """The share of its signal that cartilage loses at the bone."""
    chemical_shift_mm: Range


# fmt: off
_SEQUENCES = {
    # Water-excited gradient echo with bright fluid.
    "dess": {
        "share": 0.34, "fat": (.08, .45), "marrow": (.02, .25), "muscle": (.5, 1.05), "fluid": (1.25, 2.4),
        "meniscus": (.2, .75), "tendon": (.1, .6), "strands": (.3, .9), "deep_loss": (0, .55),
        "chemical_shift_mm": (-.4, .4),
    },
    # Fat-suppressed proton-density and T2-weighted spin echo, 2D or 3D, and STIR.
    "fat-suppressed": {
        "share": 0.35, "fat": (.15, .9), "marrow": (.1, .75), "muscle": (.35, 1.1), "fluid": (1.5, 3.4),
        "meniscus": (.03, .35), "tendon": (.03, .3), "strands": (.2, 1.2), "deep_loss": (.1, .75),
        "chemical_shift_mm": (-1.5, 1.5),
    },
    # Fat-suppressed spoiled gradient echo, in which fluid is dark or looks like cartilage.
    "spoiled": {
        "share": 0.08, "fat": (.08, .45), "marrow": (.03, .3), "muscle": (.45, .95), "fluid": (.25, 1.15),
        "meniscus": (.3, .8), "tendon": (.15, .6), "strands": (.3, .8), "deep_loss": (0, .35),
        "chemical_shift_mm": (-.4, .4),
    },
    # T1 and proton density without fat suppression.
    "bright-fat": {
        "share": 0.14, "fat": (1.4, 3.8), "marrow": (1.3, 3.5), "muscle": (.6, 1.3), "fluid": (.5, 1.8),
        "meniscus": (.1, .7), "tendon": (.03, .45), "strands": (.4, 1.5), "deep_loss": (0, .5),
        "chemical_shift_mm": (-1.6, 1.6),
    },
    # T2 weighting and the late echoes of T2 mapping, without fat suppression.
    "late-echo": {
        "share": 0.09, "fat": (3, 7.5), "marrow": (2.5, 6.5), "muscle": (.5, 1.3), "fluid": (1.6, 4.5),
        "meniscus": (.03, .4), "tendon": (.03, .3), "strands": (.5, 2.5), "deep_loss": (.4, .88),
        "chemical_shift_mm": (-1.6, 1.6),
    },
}
# fmt: on


class Thinning(Ranges):
    factor: PositiveRange = Between(0.8, 1.45)
    unevenness: Range = Between(0, 0.14)
    loss_mm: Range = Between(0, 0.6, 0.35)
    bare_size_mm: PositiveRange = Between(15, 30)
    bare_threshold: Range = Between(-0.3, 0.9)
    bare_steepness: Range = Between(1.5, 6)
    partly_bare_chance: ShareRange = Between(0.1, 0.1)
    """For each plate, as is the next."""
    wholly_bare_chance: ShareRange = Between(0.04, 0.04)


class Defects(Ranges):
    """Focal loss, in which a filling takes the place of cartilage."""

    discs: Range = Between(8, 40, 0.7)
    """How many a knee has."""
    least_diameter_mm: PositiveRange = Between(3, 7)
    greatest_diameter_mm: PositiveRange = Between(10, 28)
    raggedness_mm: Range = Between(0, 1.2, 0.6)
    patch_size_mm: PositiveRange = Between(2.5, 9)
    patch_threshold: Range = Between(0.9, 1.8, 0.25)
    """If drawn, there are defects of irregular shapes too."""
    wall_mm: Range = Between(0.5, 5, 0.4)
    """The width of a sloping wall. Otherwise it is steep."""
    partial_depth: Range = Between(0.3, 1.1, 0.2)
    """As a share of the thickness. Otherwise defects reach the bone."""
    erosion_mm: Range = Between(0.3, 1.0, 0.4)
    """Of the surface, over wide regions."""
    erosion_threshold: Range = Between(-0.6, 0.7)
    collapse: ShareRange = Between(0, 0.9, 0.3)
    """How far the neighbouring tissue sinks into a defect."""


class Filling(Ranges):
    """Of the defects. It is the sequence's fluid, unless one of the first two is drawn."""

    dark: Range = Between(0.05, 0.5, 0.15)
    """As a multiple of the cartilage around it, as is the next."""
    bright: Range = Between(1.35, 1.9, 0.55)
    least_contrast: PositiveRange = Between(1.35, 1.35)
    """Fluid differs from the cartilage around it by at least this factor, so that a defect can be seen."""
    grain_variation: Range = Between(0, 0.1)


class Cartilage(Ranges):
    femoral: PositiveRange = Between(0.92, 1.1)
    tibial: PositiveRange = Between(0.7, 1.1)
    patellar: PositiveRange = Between(0.8, 1.15)
    drift_size_mm: PositiveRange = Between(9, 24)
    drift_variation: Range = Between(0, 0.17)
    fibre_order: Range = Between(0.1, 0.8)
    """How much the decay depends on the angle between the fibres and the field."""
    profile_exponent: PositiveRange = Between(0.6, 2.5)
    surface_decay: Range = Between(0, 0.45)
    """The decay at the surface, as a share of what the deep layer adds."""
    reference_decay: Range = Between(0.3, 0.6)
    """The decay at which the signal is 1."""
    grain_size_mm: PositiveRange = Between(0.6, 1.4)
    grain_variation: Range = Between(0, 0.08)
    patch_size_mm: PositiveRange = Between(2.5, 7)
    patch_variation: Range = Between(0.02, 0.11)
    surface_line: Range = Between(0.1, 0.8, 0.4)
    """The share of the signal that a dark line along the surface takes."""


class Bone(Ranges):
    grain_size_mm: PositiveRange = Between(0.5, 1.3)
    grain_variation: Range = Between(0.03, 0.22)
    patch_size_mm: PositiveRange = Between(3, 7)
    patch_variation: Range = Between(0, 0.12)
    lesion: Range = Between(0.2, 1.2, 0.45)
    """The signal of a marrow lesion, as a share of fluid's."""
    lesion_size_mm: PositiveRange = Between(7, 22)
    lesion_threshold: Range = Between(0.5, 2)
    lesion_steepness: Range = Between(0.5, 4)
    growth_plate_mm: Range = Between(0.2, 0.9, 0.5)
    growth_plates_apart_mm: Range = Between(40, 52)
    sclerosis_mm: Range = Between(1, 5, 0.6)
    sclerosis_loss: Range = Between(0.4, 0.85)
    cortex: Range = Between(0, 0.12)
    cortex_mm: Range = Between(0.1, 0.9)
    subchondral_plate_mm: Range = Between(0, 0.4)
    """Added to the cortex under cartilage."""
    shaft_thickening: Range = Between(0.04, 0.14)
    """In millimetres of cortex for each millimetre along the shaft."""


class Synovium(Ranges):
    signal: Range = Between(0.4, 0.8)
    thickness_mm: Range = Between(0.5, 2.5, 0.6)
    fold_size_mm: PositiveRange = Between(5, 12)
    fat_pad: Range = chance(0.7)
    """Hoffa's fat pad lies directly on the trochlea."""
    fat_pad_back_mm: Range = Between(0, 12)
    fat_pad_top_mm: Range = Between(20, 40)
    capsule_mm: Range = Between(0.2, 1.6, 0.7)
    capsule_lightness: Range = Between(0, 1)
    """From 0, as dark as tendon, to 1, as light as the darker synovium."""


class Fluid(Ranges):
    pool_size_mm: PositiveRange = Between(6, 16)
    film_mm: Range = Between(-1.4, 0.8)
    film_unevenness_mm: Range = Between(0.3, 1.3)
    film_shortfall_mm: Range = Between(0.5, 3)
    """How much thinner the film is on bone without cartilage."""
    tibiofemoral_gap_mm: Range = Between(1, 6)
    """A narrower gap between the bones is filled, as is the next."""
    patellofemoral_gap_mm: Range = Between(0, 10)
    pouch_distance_mm: Range = Between(3, 9)
    pouch_half_width_mm: Range = Between(-2, 3.5)
    pocket_mm: Range = Between(0.8, 2.6, 0.7)
    pocket_size_mm: PositiveRange = Between(4, 9)
    variation: Range = Between(0, 0.12)


class Menisci(Ranges):
    height_mm: Range = Between(6, 11)
    inner_radius: Range = Between(0.25, 0.75)
    """As a share of the plateau's."""
    centre_y_mm: Range = Between(-4, 1)
    notch_half_width_mm: Range = Between(4, 10)
    clearance_mm: Range = Between(0, 0.6, 0.5)
    variation: Range = Between(0, 0.25)


class Fat(Ranges):
    grain_size_mm: PositiveRange = Between(0.5, 1.8)
    grain_variation: Range = Between(0.03, 0.22)
    patch_size_mm: PositiveRange = Between(3, 6)
    patch_variation: Range = Between(0, 0.15)
    lobule_mm: PositiveRange = Between(2.5, 7)
    strand_mm: Range = Between(0.1, 0.9)
    fine_lobule_mm: PositiveRange = Between(1, 2.5)
    fine_strand_mm: Range = Between(0.1, 0.5, 0.7)
    fibre_mm: PositiveRange = Between(0.35, 1)
    fibre_elongation: PositiveRange = Between(2, 7)
    fibre_threshold: Range = Between(0, 1.6)
    unsuppressed_share: Range = Between(0.3, 1, 0.25)
    unsuppressed: Range = Between(1, 3)


class Skin(Ranges):
    signal: Range = Between(0.3, 1.5)
    thickness_mm: Range = Between(0.8, 2.2)
    half_width_mm: PositiveRange = Between(48, 78)
    half_depth_mm: PositiveRange = Between(52, 76)
    over_patella_mm: Range = Between(2, 14)
    over_bone_mm: Range = Between(4, 10)
    shin_slope: Range = Between(0.25, 0.5)
    thigh_slope: Range = Between(0.05, 0.35)
    widening_per_mm: Range = Between(0, 0.002)
    other_leg_mm: Range = Between(0, 90)
    drift_size_mm: PositiveRange = Between(12, 25)


class Muscle(Ranges):
    elongation: PositiveRange = Between(1.5, 3)
    calf_behind_mm: Range = Between(8, 24)
    thigh_above_mm: Range = Between(42, 75)
    bulk: Range = Between(0.4, 2)
    outline_size_mm: PositiveRange = Between(10, 22)
    under_skin_mm: Range = Between(3, 16)
    clearance_mm: Range = Between(-1, 2.5)
    """From the bones and their cartilage."""
    raggedness_mm: Range = Between(0.2, 1.5)
    grain_variation: Range = Between(0.02, 0.1)
    belly_variation: Range = Between(0, 0.1)
    streak_spacing_mm: PositiveRange = Between(2, 8)
    streak_mm: Range = Between(0, 0.7)
    septum_mm: Range = Between(0.5, 3)
    fatty_septa: Range = chance(0.6)
    fascia_mm: Range = Between(0.2, 1, 0.5)


class Layers(Ranges):
    """Retinacula, plicae and the outer capsule: sheets that follow the bones, much as cartilage does."""

    size_mm: PositiveRange = Between(10, 25)
    threshold: Range = Between(-0.8, 0.8)
    dark_distance_mm: Range = Between(0.3, 5)
    dark_mm: Range = Between(0.4, 2.5, 0.7)
    light_distance_mm: Range = Between(2, 7)
    light_mm: Range = Between(0.3, 2, 0.6)
    light: Range = Between(0.5, 1.2)
    fibre_variation: Range = Between(0, 0.25)


class Ligaments(Ranges):
    patellar_radius_mm: Range = Between(1.8, 3)
    quadriceps_radius_mm: Range = Between(2.5, 4.5)
    cruciate_radius_mm: Range = Between(2.5, 5)
    cruciate_lightness: Range = Between(0, 1)
    """From 0, as dark as tendon, to 1, nearly as light as cartilage."""
    collateral_clearance_mm: Range = Between(1, 4)
    collateral_behind_mm: Range = Between(0, 12)


class Fibula(Ranges):
    sideways: Range = Between(0.6, 0.85)
    """As a share of the plateau's radius, as is the next."""
    backward: Range = Between(0.7, 1)
    below_mm: Range = Between(22, 34)
    slant_mm: Range = Between(-8, 8)
    radius_mm: Range = Between(10, 13)
    joint_mm: Range = Between(1.5, 3.5)
    cartilage: Range = Between(0.7, 1.2)


class Vessels(Ranges):
    signal: Range = Between(0.1, 2.2)
    radius_mm: Range = Between(0.2, 1.4)
    spacing_mm: PositiveRange = Between(5, 11)


class Blobs(Ranges):
    """Cysts, bursae and swelling."""

    size_mm: PositiveRange = Between(5, 16)
    cyst: Range = Between(0.6, 1.1)
    """As a share of fluid's signal."""
    cyst_threshold: Range = Between(1.6, 3.2)
    swelling: Range = Between(0, 1.3)
    swelling_threshold: Range = Between(1, 2.8)


class Coil(Ranges):
    shading_size_mm: PositiveRange = Between(35, 80)
    shading_variation: Range = Between(0, 0.2)
    strong_shading_variation: Range = Between(0.2, 0.45, 0.25)
    """If drawn, it replaces `shading_variation`."""


class Acquisition(Ranges):
    """Where several ranges give one thing, the last that is drawn counts."""

    pixel_mm: PositiveRange = Between(0.28, 0.45)
    coarse_pixel_mm: Range = Between(0.45, 0.85, 0.3)
    slice_mm: PositiveRange = Between(0.5, 0.8)
    medium_slice_mm: Range = Between(0.8, 2, 0.5)
    thick_slice_mm: Range = Between(2.5, 5, 0.27)
    coronal: Range = chance(0.1)
    axial: Range = chance(0.06)
    slice_profile: PositiveRange = Between(0.75, 1.15)
    """The thickness of a slice, as a share of the distance between slices."""
    blur_mm: Range = Between(0.05, 0.3)
    strong_blur_mm: Range = Between(0.3, 0.65, 0.2)
    ringing: Range = Between(0.2, 0.9, 0.35)
    """The overshoot at edges, from a cut-off k-space and from the scanner's sharpening."""
    ghost: ShareRange = Between(0, 0.08, 0.15)
    noise: Range = Between(0.01, 0.1)
    """The standard deviation in one acquired voxel."""
    strong_noise: Range = Between(0.1, 0.2, 0.2)
    noise_correlation_mm: Range = Between(0.2, 0.6, 0.5)
    gamma: PositiveRange = Between(0.88, 1.14)


class Rendering(Ranges):
    """All ranges, by the group that has a random stream of its own."""

    pose: Pose = Field(default_factory=Pose)
    bend: Bend = Field(default_factory=Bend)
    field_of_view: FieldOfView = Field(default_factory=FieldOfView)
    sequences: dict[str, Sequence] = Field(default_factory=dict)
    thinning: Thinning = Field(default_factory=Thinning)
    defects: Defects = Field(default_factory=Defects)
    filling: Filling = Field(default_factory=Filling)
    cartilage: Cartilage = Field(default_factory=Cartilage)
    bone: Bone = Field(default_factory=Bone)
    synovium: Synovium = Field(default_factory=Synovium)
    fluid: Fluid = Field(default_factory=Fluid)
    menisci: Menisci = Field(default_factory=Menisci)
    fat: Fat = Field(default_factory=Fat)
    skin: Skin = Field(default_factory=Skin)
    muscle: Muscle = Field(default_factory=Muscle)
    layers: Layers = Field(default_factory=Layers)
    ligaments: Ligaments = Field(default_factory=Ligaments)
    fibula: Fibula = Field(default_factory=Fibula)
    vessels: Vessels = Field(default_factory=Vessels)
    blobs: Blobs = Field(default_factory=Blobs)
    coil: Coil = Field(default_factory=Coil)
    acquisition: Acquisition = Field(default_factory=Acquisition)

    @field_validator("sequences", mode="before")
    @classmethod
    def _with_the_usual_sequences(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        usual: dict[str, Any] = _SEQUENCES
        changed = {name: usual.get(name, {}) | own for name, own in given.items() if isinstance(own, dict)}
        return usual | given | changed

    @field_validator("sequences")
    @classmethod
    def _some_sequence_is_used(cls, sequences: dict[str, Sequence]) -> dict[str, Sequence]:
        if not any(sequence.share for sequence in sequences.values()):
            raise ValueError("at least one sequence needs a share above 0")
        return sequences
