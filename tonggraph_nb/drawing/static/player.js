// The player: connects the picture, the viewport and the transport to the model and to user input.

import { createElement, findSvgAncestor, getEventTarget, querySvgElements } from "./dom.js";
import { FrameCursor } from "./frames.js";
import { createIconButton } from "./icons.js";
import { createChangeLegend, createResidualLegend } from "./legend.js";
import { Picture } from "./picture.js";
import { addPointerListeners } from "./pointer.js";
import { Transport } from "./transport.js";
import { Viewport } from "./viewport.js";

/** @import { FramesPayload, PlayerEvent, PlayerModel } from "./payloads.js" */

// While the playhead moves, its position is sent to Python at most once in this interval.
const PLAYHEAD_THROTTLE_MS = 200;
const ZOOM_FACTOR = 1.4;

export class Player {
  #model;
  #root;
  #isReadonly;
  #scene;
  #picture;
  /** @type {FramesPayload | null} */
  #frames = null;
  /** @type {HTMLElement | SVGElement | null} */
  #tooltipTarget = null;
  /** @type {SVGElement | null} */
  #keyboardTarget = null;
  #playheadSentTime = 0;
  #container = createElement("div", {
    class: "tg-picture",
    tabindex: 0,
    role: "application",
    "aria-label": "Graph. Space plays, left and right step, up and down choose, Enter acts.",
  });
  #caption = createElement("div", { class: "tg-caption" });
  #legend = createElement("div", { class: "tg-legend" });
  #barDescription = createElement("div", { class: "tg-bar-description" });
  #changeLegend = createElement("div", { class: "tg-legend tg-change-legend" });
  #tooltip = createElement("div", { class: "tg-tooltip" });
  #viewport = new Viewport(this.#container);
  #transport = new Transport((frameIndex, isMoving) => this.#handleSeek(frameIndex, isMoving));

  /**
   * Render the model's state into `root`, and again whenever it changes.
   *
   * @param {PlayerModel} model
   * @param {HTMLElement} root
   */
  constructor(model, root) {
    this.#model = model;
    this.#root = root;
    this.#isReadonly = Boolean(model.get("readonly"));
    root.classList.add("tg-player", "tg-themed");
    root.dataset.lmSuppressShortcuts = "true";
    root.append(
      this.#container,
      createElement(
        "div",
        { class: "tg-zoom" },
        createIconButton("Zoom in", () => this.#viewport.zoomBy(ZOOM_FACTOR)),
        createIconButton("Zoom out", () => this.#viewport.zoomBy(1 / ZOOM_FACTOR)),
        createIconButton("Fit", () => this.#viewport.fitContent()),
      ),
      this.#tooltip,
      createElement("div", { class: "tg-footer" }, this.#barDescription, this.#changeLegend),
      createElement("div", { class: "tg-footer" }, this.#caption, this.#legend),
      this.#transport.element,
    );
    this.#addPointerListeners();
    this.#addKeyListeners();

    this.#scene = model.get("scene");
    this.#picture = this.#createPicture(true);
    this.#transport.loadFrames(null);
    this.#renderModel();
    for (const name of ["scene", "frames", "classes"]) {
      model.on(`change:${name}`, () => this.#renderModel());
    }
  }

  /** Whether this is the workbench's live view, and not an exported page or a static scene. */
  get isLive() {
    return !this.#isReadonly && !this.#scene.is_static;
  }

  /** @param {PlayerEvent} event */
  sendEvent(event) {
    this.#model.send({ ...event, serial: this.#scene.serial });
  }

  /** Move the cursor of the workbench's convergence plot to the current frame. */
  updatePlotCursors() {
    const workbench = this.#root.closest(".tg-workbench");
    if (this.#scene.is_static || !workbench) return;
    const updateCount = this.#frames?.update_counts[this.#transport.frameIndex] ?? 0;
    for (const cursor of querySvgElements(workbench, ".tg-cursor")) {
      const x = updateCount * Number(cursor.dataset.pitch);
      cursor.setAttribute("transform", `translate(${x} 0)`);
    }
  }

  dispose() {
    this.#transport.stopPlayback();
    this.#viewport.dispose();
  }

  /** @param {boolean} shouldFit */
  #createPicture(shouldFit) {
    const styles = this.#model.get("styles");
    const picture = new Picture(this.#container, this.#scene, styles, this.#isReadonly);
    this.#viewport.attachSvg(picture.svg, this.#scene.origin ?? [0, 0], shouldFit);
    return picture;
  }

  #renderModel() {
    const scene = this.#model.get("scene");
    const payload = this.#model.get("frames");
    const frames = payload.serial === undefined ? null : payload;
    const isNewScene = scene !== this.#scene;
    const isNewRun = frames?.serial !== this.#frames?.serial;
    if (isNewScene) {
      const shouldFit = scene.fit_key !== this.#scene.fit_key;
      this.#scene = scene;
      this.#picture = this.#createPicture(shouldFit);
      this.#keyboardTarget = null;
      this.#hideTooltip();
    }
    this.#frames = frames;
    this.#root.classList.toggle("tg-still", Boolean(scene.is_static));
    if (isNewScene || isNewRun) this.#picture.cursor = frames && new FrameCursor(frames);
    if (isNewRun) this.#transport.loadFrames(frames);
    this.#picture.applyClasses(this.#getCurrentClasses());
    this.#renderLegends();
    this.#renderFrame(this.#transport.frameIndex);
  }

  /** Without frames, the values and changes in the model's classes are those of a stale result. */
  #getCurrentClasses() {
    const classes = this.#model.get("classes");
    return this.#frames ? classes : { ...classes, values: undefined, changes: undefined };
  }

  #renderLegends() {
    const { values, changes } = this.#getCurrentClasses();
    const residualLegend = (this.#picture.hasArrows && this.#frames?.legend) || [];
    const hasTicks = values?.exact_marginals && !values.exact_captions;
    this.#legend.replaceChildren(
      ...createResidualLegend(residualLegend, this.#model.get("styles")),
      ...(hasTicks ? [createElement("b", {}, "▴"), "exact"] : []),
    );
    this.#changeLegend.replaceChildren(...(changes ? createChangeLegend(changes) : []));
  }

  /** @param {number} frameIndex */
  #renderFrame(frameIndex) {
    const frames = this.#frames;
    const isLastFrame = frameIndex + 1 === frames?.step_counts.length;
    // The last frame of a converged run is its result, so it highlights no update.
    const showsUpdate = frames && !(isLastFrame && frames.converged);
    const [arrowIndex, label] = showsUpdate
      ? frames.updates[frames.update_indices[frameIndex]]
      : [-1, ""];
    this.#picture.renderFrame(frameIndex, arrowIndex);
    this.#caption.textContent = label;
    const description = this.#getCurrentClasses().values?.descriptions[Number(isLastFrame)] ?? "";
    if (this.#barDescription.title !== description) {
      this.#barDescription.textContent = this.#barDescription.title = description;
    }
    this.#root.dataset.frame = String(frameIndex);
    this.updatePlotCursors();
    this.#renderTooltip();
  }

  /**
   * @param {number} frameIndex
   * @param {boolean} isMoving
   */
  #handleSeek(frameIndex, isMoving) {
    this.#renderFrame(frameIndex);
    if (isMoving && performance.now() - this.#playheadSentTime < PLAYHEAD_THROTTLE_MS) return;
    this.#playheadSentTime = performance.now();
    if (!this.#frames) return;
    const { serial } = this.#frames;
    this.sendEvent({ type: "playhead", frames_serial: serial, frame_index: frameIndex });
  }

  #renderTooltip() {
    if (!this.#tooltipTarget) return;
    const lines = this.#picture.getTooltipLines(this.#tooltipTarget);
    this.#tooltip.replaceChildren(...lines.map((line) => createElement("div", {}, line)));
  }

  /**
   * @param {HTMLElement | SVGElement} target
   * @param {number} clientX
   * @param {number} clientY
   */
  #showTooltip(target, clientX, clientY) {
    this.#tooltipTarget = target;
    this.#renderTooltip();
    const tooltip = this.#tooltip;
    const bounds = this.#root.getBoundingClientRect();
    const [x, y] = [clientX - bounds.left, clientY - bounds.top];
    tooltip.style.left = `${Math.max(Math.min(x + 14, bounds.width - tooltip.offsetWidth), 0)}px`;
    tooltip.style.top = `${y > bounds.height / 2 ? y - 12 - tooltip.offsetHeight : y + 18}px`;
  }

  #hideTooltip() {
    this.#tooltipTarget = null;
    this.#tooltip.replaceChildren();
  }

  /** @param {HTMLElement | SVGElement | null} target */
  #activateTarget(target) {
    const event = target && this.#picture.createActivationEvent(target);
    if (event) this.sendEvent(event);
  }

  /** @param {1 | -1} delta */
  #moveKeyboardTarget(delta) {
    const targets = this.#picture.listKeyboardTargets();
    const previous = this.#keyboardTarget;
    const index = previous ? targets.indexOf(previous) + delta : Math.min(delta, 0);
    const target = targets.at(index % targets.length);
    if (!target) return;
    previous?.classList.remove("tg-chosen");
    target.classList.add("tg-chosen");
    this.#keyboardTarget = target;
    this.#viewport.revealPoint(this.#picture.getTargetCenter(target));
    const { right, bottom } = target.getBoundingClientRect();
    this.#showTooltip(target, right, bottom);
  }

  /**
   * Step through the frames or, for a static scene such as an elimination, ask Python to redraw.
   *
   * @param {1 | -1} delta
   */
  #stepBy(delta) {
    if (this.#scene.is_static) this.sendEvent({ type: "step", delta });
    else this.#transport.seekFrame(this.#transport.frameIndex + delta);
  }

  #addPointerListeners() {
    addPointerListeners(this.#container, this.#viewport, {
      findDraggableNode: (target) => (this.isLive ? findSvgAncestor(target, ".tg-node") : null),
      onHover: (target, x, y) => this.#showTooltip(target, x, y),
      onHoverEnd: () => this.#hideTooltip(),
      onClick: (target) => this.#activateTarget(target),
      onDrag: (node, dx, dy) => this.#picture.dragNode(node, dx, dy),
      onDrop: (node, dx, dy) =>
        this.sendEvent({ type: "move", node: Number(node.dataset.node), offset: [dx, dy] }),
    });
  }

  #addKeyListeners() {
    /** @type {Record<string, (() => void) | undefined>} */
    const actionsByKey = {
      " ": () => this.#transport.togglePlayback(),
      ArrowLeft: () => this.#stepBy(-1),
      ArrowRight: () => this.#stepBy(1),
      // A presentation remote sends PageUp and PageDown.
      PageUp: () => this.#stepBy(-1),
      PageDown: () => this.#stepBy(1),
      Home: () => this.#transport.seekFrame(0),
      End: () => this.#transport.seekFrame(Infinity),
      ArrowDown: () => this.#moveKeyboardTarget(1),
      ArrowUp: () => this.#moveKeyboardTarget(-1),
      Enter: () => this.#activateTarget(this.#keyboardTarget),
      Escape: () => this.#hideTooltip(),
      "+": () => this.#viewport.zoomBy(ZOOM_FACTOR),
      "-": () => this.#viewport.zoomBy(1 / ZOOM_FACTOR),
      0: () => this.#viewport.fitContent(),
    };
    this.#root.addEventListener("keydown", (event) => {
      const target = getEventTarget(event);
      const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
      const isForControl =
        target.matches("select") ||
        (target.matches("button") && [" ", "Enter"].includes(event.key));
      const action = actionsByKey[event.key];
      if (hasModifier || isForControl || !action) return;
      event.preventDefault();
      event.stopPropagation();
      action();
    });
    this.#container.addEventListener("blur", () => this.#hideTooltip());
  }
}
