"""How much input is accepted. Each limit is checked from a header or a count, before the costly work."""

from sidelong.errors import InputError, UnreadableError

PIXELS = 128_000_000  # in one picture that is decoded whole
SLIDE_SIDE = 1_000_000  # pixels along one side of an image that is read by region
REGION_PIXELS = 70_000_000  # decoded for one region, and in one tile or strip
FRAMES = 20_000  # in one file
VOXELS = 2_000_000_000  # in one volume or clip
FILES = 2_000_000  # rows of a manifest, or files under a folder
COLUMNS = 2_000  # of a manifest or a joined table; an audit tests each of them
NESTING = 32  # folders within folders
ANNOTATION_BYTES = 500_000_000  # in one annotation file
VOLUME_BYTES = 2_000_000_000  # in a compressed NRRD or MetaImage file, once inflated
BUNDLE_BYTES = 2_000_000_000  # inflated from one .npz or IDX file, or one group of rows in Parquet
MEMBER_BYTES = 500_000_000  # in one file of a zip or tar archive, which is read whole
SIDECAR_BYTES = 10_000_000  # in a JSON file that describes one image
CHANNELS = 256  # of a mask or a fluorescence image
INFLATED_BYTES = 500_000_000  # in a deflated DICOM file, which cannot be read in parts

ADVICE = "save it as a tiled TIFF, which --regions reads in parts"


def check_size(width: int, height: int, frames: int = 1) -> None:
    """Refuse a picture or stack whose header states an impossible or excessive size."""
    if min(width, height, frames) < 1:
        raise UnreadableError("its header states no pixels")
    if width * height > PIXELS:
        raise UnreadableError(f"{width:,} × {height:,} pixels is past the limit of {PIXELS:,}; {ADVICE}")
    if frames > FRAMES:
        raise UnreadableError(f"{frames:,} frames is past the limit of {FRAMES:,}")
    if width * height * frames > VOXELS:
        raise UnreadableError(f"{width:,} × {height:,} × {frames:,} voxels is past the limit of {VOXELS:,}")


def check_slide(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise UnreadableError("its header states no pixels")
    if max(width, height) > SLIDE_SIDE:
        raise UnreadableError(f"{width:,} × {height:,} pixels is past the limit of {SLIDE_SIDE:,} a side")


def check_count(count: int, source: object) -> None:
    if count > FILES:
        raise InputError(f"{source} lists more than the limit of {FILES:,} files. Audit a part of it.")


def check_columns(count: int, source: object) -> None:
    if count > COLUMNS:
        raise InputError(
            f"{source} has {count:,} columns, and the limit beside images is {COLUMNS:,}. Keep the images, "
            "labels, masks and patients, and the columns that could explain a cue, such as the site."
        )
