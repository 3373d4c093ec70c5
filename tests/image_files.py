"""Helpers that build image files byte by byte, and that read results as independent programs do."""

import json
import struct
import subprocess
import zlib

import numpy as np

from colorops.color.space import SRGB, convert_colors
from colorops.files.read import read_image
from colorops.pixels import to_dtype, to_float, to_rgb
from support import find_program

XMP_HEADER = b"http://ns.adobe.com/xap/1.0/\0"


def read_srgb(path):
    """Return the 8-bit sRGB colors that a color-managed viewer displays."""
    image = read_image(path)
    return to_dtype(convert_colors(to_float(to_rgb(image.pixels)), image.space, SRGB), np.uint8)


def run_exiftool(*arguments):
    return subprocess.run(
        [find_program("exiftool"), "-m", *map(str, arguments)], capture_output=True, check=True
    ).stdout


def read_tags(path):
    """Return exiftool's tags by "Group:Name", without those of the file system and the profile."""
    (tags,) = json.loads(
        run_exiftool("-j", "-a", "-G1", "-n", "--System:all", "--ICC_Profile:all", "--Composite:all", path)
    )
    return {key: value for key, value in tags.items() if key != "SourceFile"}


def write_tags(path, tags):
    run_exiftool("-overwrite_original", "-n", *(f"-{key}={value}" for key, value in tags.items()), path)
    return path


def insert_segment(path, marker, payload):
    data = path.read_bytes()
    path.write_bytes(data[:2] + struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload + data[2:])
    return path


def insert_chunk(path, kind, payload):
    data, chunk = path.read_bytes(), len(payload).to_bytes(4) + kind + payload + zlib.crc32(kind + payload).to_bytes(4)
    path.write_bytes(data[:33] + chunk + data[33:])
    return path


def build_xmp(body, attributes=b""):
    return (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        b'<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" %b>%b</rdf:Description>'
        b"</rdf:RDF></x:xmpmeta>" % (attributes, body)
    )
