/** The data that `presentation.py`, `editing.py` and `workspace.py` produce. */

type Point = [x: number, y: number];
type Box = [left: number, top: number, right: number, bottom: number];
type Color = [red: number, green: number, blue: number];
type Verdict = "accepted" | "flagged";
type Side = "before" | "after" | "preview";
type Comparison = "before" | "split" | "after";

interface Row {
  id: string;
  name: string;
  headline: string;
  severity: number;
  isFailed: boolean;
  isProduct: boolean;
  hasNotes: boolean;
  hasImage: boolean;
  exposure?: { stops: number; anchor: string };
  /** Changes with the result's file. */
  version?: string;
  verdict?: Verdict | null;
  isCorrected?: boolean;
  isUnsaved?: boolean;
  isRemoved?: boolean;
  correctionError?: string;
}

interface Batch {
  name: string;
  command: string;
  /** The number of results that the running batches will have; 0 if none runs. */
  expectedCount: number;
  savingIds: string[];
  saveErrors: Record<string, string>;
  revision: number;
  /** Those that have changed since the requested revision. */
  rows: Row[];
}

interface NamedImage {
  id: string;
  name: string;
}

interface Evidence {
  curves?: number[][];
  overlay?: { label: string; png: string };
  seams?: { with: string; before: number; after: number }[];
  outline?: Point[];
}

interface Details {
  error: string | null;
  notes: string[];
  fields: [label: string, value: string][];
  evidence: Evidence;
  auxiliaryImages: NamedImage[];
  /** The longer side of the result. The static page has only reduced images. */
  fullSize?: number;
}

interface EmbeddedData {
  command: string;
  items: { row: Row; details: Details; images: Partial<Record<Side, number>> }[];
}

/** Where the results come from: the page itself, or the server. */
interface Source {
  isEditable: boolean;
  loadBatch(since: number): Promise<Batch>;
  loadDetails(row: Row): Promise<Details>;
  loadImage(row: Row, side: Side, options: { size?: number; box?: Box; signal?: AbortSignal }): Promise<Blob>;
  getThumbnailUrl(row: Row): string;
  getAuxiliaryUrl(row: Row, image: NamedImage): string;
}

/** Coordinates are fractions of the width and height, and `radius` of the longer side. */
interface Stroke {
  points: Point[];
  radius: number;
  color: Color;
}

interface StepEdit {
  parameters: Record<string, number>;
  strokes: Stroke[];
  reference: string | null;
  anchor: number | null;
}

type Edits = Record<string, StepEdit>;

interface Slider {
  name: string;
  help: string;
  batchValue: number;
  minimum: number;
  maximum: number;
}

interface Control {
  key: string;
  isSkipped: boolean;
  sliders: Slider[];
  painting: "hints" | "mask" | null;
  references: NamedImage[] | null;
  anchors: string[];
  hasLook: boolean;
}

interface EditorData {
  controls: Control[];
  edits: Edits;
  auxiliaryImages: NamedImage[];
}

interface SearchState {
  searchedCount: number;
  targetCount: number;
  isFinished: boolean;
  error: string | null;
  matches: { id: string; point: Point; isLikely: boolean }[];
}
