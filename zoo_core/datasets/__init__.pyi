from .augmentation import Augmentation
from .cache import cached
from .items import attempt_all, with_schemes
from .listings import label_maps, named, read_manifest, with_split_table
from .nnunet import is_nnunet, read_nnunet
from .pairs import Variation, open_pairs
from .splits import with_people, with_splits
from .stored_pairs import StoredPair

__all__ = [
    "Augmentation",
    "StoredPair",
    "Variation",
    "attempt_all",
    "cached",
    "is_nnunet",
    "label_maps",
    "named",
    "open_pairs",
    "read_manifest",
    "read_nnunet",
    "with_people",
    "with_schemes",
    "with_split_table",
    "with_splits",
]
