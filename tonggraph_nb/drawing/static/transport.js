// The playback controls: play, pause, step, seek and speed.

import { createElement } from "./dom.js";
import { createIconButton, setIcon } from "./icons.js";

/** @import { FramesPayload } from "./payloads.js" */

const FRAME_RATES = [1, 2, 5, 15, 60, 250, 1000];
// "auto speed" is the lowest frame rate above 1 at which playback takes at most this long.
const MAX_AUTO_DURATION_SECONDS = 20;
// A longer interval between animation frames means a hidden tab, and must not skip frames.
const MAX_TICK_MS = 250;

export class Transport {
  #onSeek;
  /** @type {FramesPayload | null} */
  #frames = null;
  #frameIndex = 0;
  #lastIndex = 0;
  /** @type {number | null} The pending animation frame request, while playing. */
  #requestId = null;
  #playButton = createIconButton("Play", () => this.togglePlayback());
  #slider = createElement("input", { type: "range", min: 0, "aria-label": "Iteration" });
  #counter = createElement("span", { class: "tg-counter" });
  #speedSelect = createElement(
    "select",
    { "aria-label": "Speed", title: "Steps a second" },
    createElement("option", { value: "" }, "auto speed"),
    ...FRAME_RATES.map((rate) => createElement("option", { value: rate }, `${rate} / s`)),
  );
  element = createElement(
    "div",
    { class: "tg-transport" },
    createIconButton("Rewind", () => this.seekFrame(0)),
    createIconButton("Step back", () => this.seekFrame(this.#frameIndex - 1)),
    this.#playButton,
    createIconButton("Step forward", () => this.seekFrame(this.#frameIndex + 1)),
    createIconButton("Skip to end", () => this.seekFrame(this.#lastIndex)),
    this.#slider,
    this.#counter,
    this.#speedSelect,
  );

  /**
   * @param {(frameIndex: number, isMoving: boolean) => void} onSeek Called for each frame that
   *   the user goes to. `isMoving` is true during playback and while the slider is dragged.
   */
  constructor(onSeek) {
    this.#onSeek = onSeek;
    this.#slider.addEventListener("input", () => this.seekFrame(this.#slider.valueAsNumber, true));
    this.#slider.addEventListener("change", () => this.seekFrame(this.#slider.valueAsNumber));
  }

  get frameIndex() {
    return this.#frameIndex;
  }

  /**
   * Go to the last frame of a new run, which is its result, without calling `onSeek`.
   *
   * @param {FramesPayload | null} frames
   */
  loadFrames(frames) {
    this.stopPlayback();
    this.#frames = frames;
    this.#lastIndex = frames ? frames.step_counts.length - 1 : 0;
    this.#slider.max = String(this.#lastIndex);
    for (const control of this.element.querySelectorAll("button, input, select")) {
      control.toggleAttribute("disabled", !this.#lastIndex);
    }
    this.#setFrameIndex(this.#lastIndex);
  }

  /** @param {number} frameIndex Clamped to the valid range. */
  seekFrame(frameIndex, isMoving = false) {
    this.stopPlayback();
    this.#setFrameIndex(frameIndex);
    this.#onSeek(this.#frameIndex, isMoving);
  }

  togglePlayback() {
    if (this.#requestId === null && this.#lastIndex) this.#startPlayback();
    else this.seekFrame(this.#frameIndex);
  }

  stopPlayback() {
    if (this.#requestId === null) return;
    setIcon(this.#playButton, "Play");
    cancelAnimationFrame(this.#requestId);
    this.#requestId = null;
  }

  #startPlayback() {
    if (this.#frameIndex === this.#lastIndex) this.seekFrame(0, true);
    setIcon(this.#playButton, "Pause");
    const minRate = this.#lastIndex / MAX_AUTO_DURATION_SECONDS;
    const autoRate =
      FRAME_RATES.find((rate) => rate > 1 && rate >= minRate) ?? Math.max(...FRAME_RATES);
    let position = this.#frameIndex;
    let previousTime = performance.now();

    /** @param {number} time */
    const advancePlayhead = (time) => {
      const elapsedSeconds = Math.max(0, Math.min(time - previousTime, MAX_TICK_MS)) / 1000;
      position += elapsedSeconds * (Number(this.#speedSelect.value) || autoRate);
      previousTime = time;
      if (position >= this.#lastIndex) {
        this.seekFrame(this.#lastIndex);
        return;
      }
      if (Math.floor(position) !== this.#frameIndex) {
        this.#setFrameIndex(Math.floor(position));
        this.#onSeek(this.#frameIndex, true);
      }
      this.#requestId = requestAnimationFrame(advancePlayhead);
    };
    this.#requestId = requestAnimationFrame(advancePlayhead);
  }

  /** @param {number} frameIndex */
  #setFrameIndex(frameIndex) {
    this.#frameIndex = Math.max(0, Math.min(frameIndex, this.#lastIndex));
    this.#slider.value = String(this.#frameIndex);
    const [stepCount, totalCount] = [this.#frameIndex, this.#lastIndex].map((index) =>
      (this.#frames?.step_counts[index] ?? 0).toLocaleString("en"),
    );
    const text = `${stepCount} / ${totalCount}${this.#frames?.counter_suffix ?? ""}`;
    this.#counter.textContent = text;
    this.#slider.setAttribute("aria-valuetext", text);
  }
}
