"""The default method: a trained decoder on DINOv2 tokens, which takes references and hints where there are any."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np

from colorops.colorize.grain import remove_grain
from colorops.colorize.method import Prediction
from colorops.colorize.photograph import Photograph
from colorops.colorize.scribbles import Scribbles
from colorops.colorize.semantic.closeups import Closeup, blend_closeups, encode_closeup
from colorops.colorize.semantic.consensus import compute_correction
from colorops.colorize.semantic.faces import (
    FaceDetail,
    describe_face,
    detect_faces,
    get_square_box,
    paint_makeup,
    refine_face,
    separate_makeup,
)
from colorops.colorize.semantic.network import Encoding, decode_colors, encode_image, sample_hints
from colorops.colorize.semantic.references import ReferenceFeatures, build_context, pool_tokens, weigh_references
from colorops.colorize.semantic.smoothing import smooth_colors
from colorops.colorize.upsampling import build_bilateral_grid
from colorops.inference.polarity import check_polarity
from colorops.inference.tokens import stretch_contrast

TOKEN_COUNT = 600
HINT_TOLERANCE = 6.0


@dataclass(frozen=True, eq=False)
class Baseline:
    """All that is decoded without hints."""

    reference_indices: tuple[int, ...]
    context: dict[str, np.ndarray]
    colors: np.ndarray
    correction: np.ndarray | None
    """Toward the companions' colors."""
    closeup_colors: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class ScanFeatures:
    lightness: np.ndarray
    """L* at the size of the result, which is larger than the decoder's output if there are faces."""
    encoding: Encoding
    descriptors: np.ndarray
    closeups: list[Closeup]
    face_details: list[FaceDetail]
    baselines: dict[object, Baseline] = field(default_factory=dict)
    """The latest one, by its references and companions, so that a changed hint decodes only what it touches."""


def extract_reference_features(lab: np.ndarray, model: Path | None) -> ReferenceFeatures:
    assert model
    encoding, tokens = encode_image(stretch_contrast(lab[..., 0] / 100), TOKEN_COUNT, model, lab[..., 1:])
    return ReferenceFeatures.compress(encoding, tokens)


def extract_scan_features(photograph: Photograph, model: Path | None, is_positive: bool) -> ScanFeatures:
    assert model
    lightness = remove_grain(photograph.lab[..., 0])
    encoding, tokens = encode_image(gray := stretch_contrast(lightness / 100), TOKEN_COUNT, model)
    if not is_positive:
        check_polarity(gray, model, tokens)
    closeups, details = [], []
    for face in detect_faces(tokens):
        if closeup := encode_closeup(photograph, face, tokens.shape, model):
            closeups.append(closeup)
        if detail := describe_face(
            photograph, get_square_box(face.center, face.size, tokens.shape), face.weight, model
        ):
            details.append(detail)
    if not closeups and not details:
        lightness = cv2.resize(lightness, encoding.output_size, interpolation=cv2.INTER_AREA)
    return ScanFeatures(lightness, encoding, pool_tokens(tokens, 2), closeups, details)


def predict_colors(
    scan: ScanFeatures,
    references: Sequence[ReferenceFeatures],
    scribbles: Scribbles | None,
    companions: Sequence[ScanFeatures],
) -> Prediction:
    baseline = scan.baselines.get(key := (tuple(references), tuple(companions)))
    if baseline is None:
        scan.baselines.clear()
        baseline = scan.baselines[key] = _decode_baseline(scan, references, companions)
    makeup = []
    for detail in scan.face_details:
        if scribbles:
            scribbles, own = separate_makeup(scribbles, detail)
            makeup.append(sample_hints(own, detail.box))
    hints = sample_hints(scribbles)
    colors = baseline.colors.copy() if hints is None else decode_colors(scan.encoding, baseline.context, hints)
    # The close-ups and the companions know nothing of distant hints, so they yield where those changed the colors.
    is_unchanged = np.exp(-(((colors - baseline.colors)[..., :2] / HINT_TOLERANCE) ** 2).sum(-1))
    if baseline.correction is not None:
        colors[..., :2] += is_unchanged[..., None] * baseline.correction
    layers = []
    for closeup, unhinted in zip(scan.closeups, baseline.closeup_colors, strict=True):
        if (hints := sample_hints(scribbles, closeup.box)) is None:
            layers.append((closeup, unhinted, is_unchanged))
        else:
            layers.append(
                (closeup, decode_colors(closeup.encoding, baseline.context, hints), np.ones_like(is_unchanged))
            )
    colors = blend_closeups(colors, layers, scan.lightness.shape)
    for detail, points in zip_longest(scan.face_details, makeup):
        refine_face(colors[..., :2], detail)
        if points is not None:
            paint_makeup(colors[..., :2], detail, points)
    grid = build_bilateral_grid(scan.lightness, colors[..., :2])
    return Prediction(grid, float(colors[..., 2].mean()), baseline.reference_indices, 1 - colors[..., 2])


def _decode_baseline(
    scan: ScanFeatures, references: Sequence[ReferenceFeatures], companions: Sequence[ScanFeatures]
) -> Baseline:
    weights = weigh_references(scan.descriptors, references)
    context = build_context([references[index] for index in weights], list(weights.values()))
    colors, correction = decode_colors(scan.encoding, context, None), None
    if companions:
        others = [(each.encoding, decode_colors(each.encoding, context, None)[..., :2]) for each in companions]
        correction = compute_correction((scan.encoding, colors[..., :2]), others)
        correction = cv2.merge(list(smooth_colors(correction.transpose(2, 0, 1), 100 * scan.encoding.gray[0])))
    closeup_colors = [decode_colors(closeup.encoding, context, None) for closeup in scan.closeups]
    return Baseline(tuple(weights), context, colors, correction, closeup_colors)
