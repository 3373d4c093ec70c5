"""The delivery options: `--profile`, `--max-size` and `--strip`."""

import hashlib
import os
from pathlib import Path

from colorops.color.space import NAMED_SPACES, get_profile_model, is_output_profile
from colorops.errors import ArgumentError, UsageError, add_error_context
from colorops.validation import suggest_name, validate_choice, validate_integer

OUTPUT_PROFILES = {name: space.icc for name, space in NAMED_SPACES.items()}
STRIP_MODES = ("gps", "all")
PROFILE_BYTE_LIMIT = 255 * 65519
"""The largest profile that a JPEG can embed."""


def validate_delivery(profile: str | os.PathLike[str] | None, max_size: int | None, strip: str | None) -> bytes | None:
    """Return the ICC profile that `profile` names. Raise `UsageError` if any of the three options is invalid."""
    if max_size is not None:
        validate_integer("max_size", max_size, 1)
    if strip is not None:
        validate_choice("strip", strip, STRIP_MODES)
    return None if profile is None else _load_profile(profile)


def hash_profile(icc: bytes | None) -> str | None:
    """Return a digest of the profile's content, for a resume signature."""
    return hashlib.sha256(icc).hexdigest() if icc else None


def _load_profile(profile: str | os.PathLike[str]) -> bytes:
    if str(profile).lower() in OUTPUT_PROFILES:
        return OUTPUT_PROFILES[str(profile).lower()]
    if not isinstance(profile, str | os.PathLike) or not os.path.isfile(profile):
        message = f"profile must be {', '.join(OUTPUT_PROFILES)} or an existing ICC file, got {str(profile)!r}"
        raise ArgumentError(message + suggest_name(str(profile), OUTPUT_PROFILES))
    with add_error_context(Path(profile), UsageError), open(profile, "rb") as file:
        icc = file.read(PROFILE_BYTE_LIMIT + 1)
        if icc[36:40] != b"acsp":
            raise UsageError("it is not an ICC profile. Give an .icc or .icm file")
        if len(icc) > PROFILE_BYTE_LIMIT:
            raise UsageError(f"it is over the limit of {PROFILE_BYTE_LIMIT >> 20} MB for a profile. Give a smaller one")
        if (model := get_profile_model(icc)) != "rgb":
            raise UsageError(f"it is a {model.upper()} profile, but results are RGB. Give an RGB profile")
        if not is_output_profile(icc):
            raise UsageError("it is an input-only or damaged profile. Give a display or working-space profile")
    return icc
