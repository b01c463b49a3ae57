"""The tissues that zoo labels, and their values in other people's label maps."""

CARTILAGES = ("femoral", "tibial", "patellar")
BONES = ("femur", "tibia", "patella")
TISSUES = (*CARTILAGES, *BONES)

SCHEMES: dict[str, dict[str, tuple[int, ...]]] = {
    # 7, 8 and 9 are lesions inside the bones.
    "oai-uq": {
        "femoral": (2,),
        "tibial": (4,),
        "patellar": (6,),
        "femur": (1, 7),
        "tibia": (3, 8),
        "patella": (5, 9),
    },
}
