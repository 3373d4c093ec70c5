"""EXIF, XMP, IPTC and Photoshop resources. Each block is parsed separately, so an invalid one affects no other."""

from colorops.files.metadata.exif import get_exif_number, get_exif_text
from colorops.files.metadata.xmp import get_xmp_text, set_xmp_properties

__all__ = ["get_exif_number", "get_exif_text", "get_xmp_text", "set_xmp_properties"]
