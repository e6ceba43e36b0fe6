// Decode the delta-encoded arrays of drawing/frames.py.

/** @import { DeltaPayload, FramesPayload } from "./payloads.js" */

/**
 * Copy a view's bytes, because a typed array needs an aligned offset and the view may lack one.
 *
 * @param {ArrayBufferView<ArrayBuffer>} view
 */
function copyBuffer(view) {
  return view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);
}

/** The state of one delta-encoded array at a frame. */
class DeltaCursor {
  #offsets;
  #indices;
  #values;
  #styleCodes;
  /** @type {number[]} By element: the index of the latest change that was applied to it. */
  #latestChanges = [];
  #appliedCount = 0;

  /** @param {DeltaPayload} payload */
  constructor(payload) {
    this.#offsets = new Int32Array(copyBuffer(payload.offsets));
    this.#indices = new Int32Array(copyBuffer(payload.indices));
    this.#values = new Float64Array(copyBuffer(payload.values));
    this.#styleCodes = new Uint16Array(copyBuffer(payload.style_codes));
  }

  /**
   * Apply the changes up to a frame. Seeking backwards restarts at frame 0, which sets all values.
   *
   * @param {number} frameIndex
   */
  seekFrame(frameIndex) {
    const end = this.#offsets[frameIndex + 1];
    if (end < this.#appliedCount) this.#appliedCount = 0;
    for (; this.#appliedCount < end; this.#appliedCount++) {
      this.#latestChanges[this.#indices[this.#appliedCount]] = this.#appliedCount;
    }
  }

  /**
   * @param {number} index
   * @returns {number | undefined} Undefined for an element outside the active subgraph.
   */
  getValue(index) {
    return this.#values[this.#latestChanges[index]];
  }

  /** @param {number} index */
  getStyleCode(index) {
    return this.#styleCodes[this.#latestChanges[index]] ?? 0;
  }
}

/** The residuals, beliefs and messages of a run at one frame. */
export class FrameCursor {
  #messages;
  #messageOffsets;

  /** @param {FramesPayload} frames */
  constructor(frames) {
    this.residuals = new DeltaCursor(frames.residuals);
    this.beliefs = new DeltaCursor(frames.beliefs);
    this.#messages = new DeltaCursor(frames.messages);
    this.#messageOffsets = frames.message_offsets;
  }

  /** @param {number} frameIndex */
  seekFrame(frameIndex) {
    for (const cursor of [this.residuals, this.beliefs, this.#messages]) {
      cursor.seekFrame(frameIndex);
    }
  }

  /** @param {number} arrowIndex */
  getMessage(arrowIndex) {
    const [start, end] = this.#messageOffsets.slice(arrowIndex, arrowIndex + 2);
    return Array.from({ length: end - start }, (_, i) => this.#messages.getValue(start + i) ?? NaN);
  }
}
