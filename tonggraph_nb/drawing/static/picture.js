// Restyle the scene's SVG for a frame. Python has computed every number, colour and caption.

import {
  createElement,
  createSvgElement,
  findSvgAncestor,
  parseNumbers,
  querySvgElements,
} from "./dom.js";

/** @import { FrameCursor } from "./frames.js" */
/** @import { ClassesPayload, PlayerEvent, ScenePayload, StylesPayload } from "./payloads.js" */

/**
 * One state of a variable.
 *
 * @typedef {object} Bar
 * @property {SVGElement} row
 * @property {SVGElement} fill
 * @property {SVGElement} caption
 * @property {number | null | undefined} renderedValue Null until the first frame is rendered.
 * @property {SVGElement} [tick] The marker of the exact probability.
 */

// The arrow classes that are drawn as a halo, from the bottom layer to the top.
const HALO_CLASSES = ["tg-lit", "tg-feeding", "tg-picked"];

/** @param {number} value */
function formatNumber(value) {
  return String(Number(value.toPrecision(8)));
}

/**
 * Return the index of the arrow that `target` draws or is the hit area of, or NaN.
 *
 * @param {HTMLOrSVGElement} target
 */
function getArrowIndex(target) {
  return Number(target.dataset.arrow ?? target.dataset.message);
}

/** @param {SVGElement} node */
function getCenter(node) {
  return parseNumbers(node.dataset.centre);
}

/**
 * Position the marker of the exact probability under a bar, or hide it.
 *
 * @param {Bar} bar
 * @param {number | null | undefined} probability
 */
function renderTick(bar, probability) {
  if (probability == null) {
    bar.tick?.setAttribute("d", "");
    return;
  }
  // A bar's path is "M left top L right top L right bottom …".
  const coordinates = bar.fill.getAttribute("d")?.match(/-?[\d.]+/g) ?? [];
  const [left, , right, , , bottom] = coordinates.map(Number);
  bar.tick ??= bar.row.appendChild(createSvgElement("path", { class: "tg-tick" }));
  const x = left + probability * (right - left);
  bar.tick.setAttribute("d", `M${x - 3} ${bottom + 1}h6l-3 -5z`);
}

export class Picture {
  #container;
  #styles;
  #isReadonly;
  /** @type {SVGElement[]} By node index. The network picture has no nodes for CPDs. */
  #nodes = [];
  /** @type {SVGElement[]} By arrow index. The network picture has none. */
  #arrows = [];
  /** @type {SVGElement[]} By arrow index: the arrow, or the network link that stands for it. */
  #lines = [];
  /** @type {Bar[]} */
  #bars;
  #halos = createSvgElement("g");
  #updateHalo = createSvgElement("path", { class: "tg-sending" });
  /** @type {SVGElement | undefined} */
  #updatedLine;
  /** @type {number[]} */
  #renderedLevels = [];
  /** @type {[SVGElement, string][]} */
  #appliedClasses = [];
  /** @type {(number | null)[]} */
  #exactMarginals = [];
  /** @type {number[] | undefined} Defined if the bars show `#exactMarginals`, and not beliefs. */
  #exactCaptions;
  /** @type {string[]} By bar. */
  #changeDescriptions = [];
  /** @type {SVGElement[]} By node index. */
  #changeMarks = [];
  /** @type {FrameCursor | null} Null while there is no result. */
  cursor = null;

  /**
   * Replace the contents of `container` with a scene.
   *
   * @param {HTMLElement} container
   * @param {ScenePayload} scene
   * @param {StylesPayload} styles
   * @param {boolean} isReadonly
   */
  constructor(container, scene, styles, isReadonly) {
    this.#container = container;
    this.#styles = styles;
    this.#isReadonly = isReadonly;
    container.innerHTML = scene.svg ?? "";
    this.svg = container.querySelector("svg");
    if (!this.svg) {
      container.append(createElement("p", { class: "tg-empty" }, scene.placeholder ?? ""));
    }
    for (const node of querySvgElements(container, ".tg-node")) {
      this.#nodes[Number(node.dataset.node)] = node;
      node.setAttribute("aria-label", node.dataset.name ?? "");
    }
    // An arrow is too thin to point at, so each has a wide, transparent copy.
    const hitAreas = createSvgElement("g", { class: "tg-targets" });
    for (const arrow of querySvgElements(container, ".tg-arrow")) {
      const index = getArrowIndex(arrow);
      this.#arrows[index] = this.#lines[index] = arrow;
      hitAreas.append(createSvgElement("path", { d: this.#getPath(index), "data-arrow": index }));
    }
    for (const link of querySvgElements(container, ".tg-link")) {
      for (const index of parseNumbers(link.dataset.arrows)) this.#lines[index] = link;
    }
    container.querySelector(".tg-arrow, .tg-link")?.before(this.#halos, this.#updateHalo, hitAreas);
    this.#bars = querySvgElements(container, ".tg-state").map((row) => {
      if (isReadonly) row.removeAttribute("role");
      const [fill, caption] = querySvgElements(row, ".tg-bar, .tg-value");
      return { row, fill, caption, renderedValue: null };
    });
  }

  get hasArrows() {
    return this.#arrows.length > 0;
  }

  /**
   * Restyle the arrows and bars whose values differ from those that were last rendered.
   *
   * @param {number} frameIndex
   * @param {number} updatedArrowIndex The arrow to highlight, or -1.
   */
  renderFrame(frameIndex, updatedArrowIndex) {
    const { colors, widths, captions } = this.#styles;
    const cursor = this.cursor;
    cursor?.seekFrame(frameIndex);
    this.#arrows.forEach((arrow, index) => {
      const level = cursor?.residuals.getStyleCode(index) ?? 0;
      if (this.#renderedLevels[index] === level) return;
      this.#renderedLevels[index] = level;
      arrow.dataset.level = String(level);
      arrow.style.stroke = level ? colors[level] : "var(--tg-line)";
      arrow.style.strokeWidth = `calc(${widths[level]}px * var(--tg-bold, 1))`;
    });
    this.#bars.forEach((bar, index) => {
      const value = this.#exactCaptions
        ? (this.#exactMarginals[index] ?? undefined)
        : cursor?.beliefs.getValue(index);
      if (bar.renderedValue === value) return;
      bar.renderedValue = value;
      bar.row.dataset.probability = String(value ?? "");
      bar.fill.style.transform = `scaleX(${value ?? 0})`;
      const code = this.#exactCaptions?.[index] ?? cursor?.beliefs.getStyleCode(index) ?? 0;
      bar.caption.textContent = value === undefined ? "–" : captions[code];
    });
    this.#updateHalo.setAttribute("d", this.#getPath(updatedArrowIndex));
    this.#updatedLine?.classList.remove("tg-sent");
    this.#updatedLine = this.#lines[updatedArrowIndex];
    this.#updatedLine?.classList.add("tg-sent");
  }

  /**
   * Replace the CSS classes, halos, exact values and change marks of the previous call.
   *
   * @param {ClassesPayload} classes
   */
  applyClasses(classes) {
    for (const [element, name] of this.#appliedClasses) element.classList.remove(name);
    this.#appliedClasses = [];
    const rows = this.#bars.map((bar) => bar.row);
    this.#addClasses(this.#nodes, classes.nodes);
    this.#addClasses(rows, classes.bars);
    this.#addClasses(this.#lines, classes.arrows);
    for (const row of rows) {
      row.setAttribute("aria-pressed", String(row.classList.contains("tg-observed")));
    }
    this.#halos.replaceChildren(
      ...HALO_CLASSES.flatMap((name) =>
        (classes.arrows?.[name] ?? []).map((index) =>
          createSvgElement("path", { class: `${name}-halo`, d: this.#getPath(index) }),
        ),
      ),
    );
    this.#exactMarginals = classes.values?.exact_marginals ?? [];
    this.#exactCaptions = classes.values?.exact_captions;
    const ticks = this.#exactCaptions ? [] : this.#exactMarginals;
    this.#bars.forEach((bar, index) => renderTick(bar, ticks[index]));
    this.#changeDescriptions = classes.changes?.descriptions ?? [];
    this.#nodes.forEach((_, index) => this.#markChange(index, classes.changes?.levels[index] ?? 0));
  }

  /**
   * @param {HTMLElement | SVGElement} target
   * @returns {string[]}
   */
  getTooltipLines(target) {
    const row = findSvgAncestor(target, ".tg-state");
    if (row) return this.#describeBar(row);
    const arrowIndex = getArrowIndex(target);
    if (this.#arrows[arrowIndex]) return this.#describeArrow(arrowIndex);
    const name = findSvgAncestor(target, ".tg-node")?.dataset.name;
    return name ? [name] : [];
  }

  /**
   * Return the event for a click on `target`, if it is a bar, a node or an arrow.
   *
   * @param {HTMLElement | SVGElement} target
   * @returns {PlayerEvent | null}
   */
  createActivationEvent(target) {
    const node = findSvgAncestor(target, ".tg-node");
    if (!node) {
      const arrow = getArrowIndex(target);
      return Number.isNaN(arrow) ? null : { type: "arrow", arrow };
    }
    const nodeIndex = Number(node.dataset.node);
    const row = querySvgElements(node, ".tg-state").findIndex((state) => state.contains(target));
    if (row < 0) return { type: "select", node: nodeIndex };
    return { type: "observe", node: nodeIndex, row };
  }

  /** List the keyboard's targets: each node, followed by its bars and its outgoing arrows. */
  listKeyboardTargets() {
    return this.#nodes.flatMap((node) => [
      node,
      ...querySvgElements(node, ".tg-state"),
      ...this.#arrows.filter((arrow) => this.#getEndpoints(arrow)[0] === node),
    ]);
  }

  /**
   * Return the centre of a keyboard target's node. For an arrow, that is its variable.
   *
   * @param {SVGElement} target
   */
  getTargetCenter(target) {
    const node = findSvgAncestor(target, ".tg-node");
    if (node) return getCenter(node);
    const [source, recipient] = this.#getEndpoints(target);
    return getCenter(source.matches(".tg-variable") ? source : recipient);
  }

  /**
   * Translate a node, and rotate and stretch its lines about their other endpoints.
   * This is a preview: Python redraws the scene when the node is dropped.
   *
   * @param {SVGElement} node
   * @param {number} dx
   * @param {number} dy
   */
  dragNode(node, dx, dy) {
    for (const element of [node, this.#changeMarks[Number(node.dataset.node)]]) {
      element?.setAttribute("transform", `translate(${dx} ${dy})`);
    }
    const [x, y] = getCenter(node);
    for (const line of querySvgElements(this.#container, "[data-ends]")) {
      const [source, target] = this.#getEndpoints(line);
      if (source !== node && target !== node) continue;
      const [pivotX, pivotY] = getCenter(source === node ? target : source);
      const [oldX, oldY] = [x - pivotX, y - pivotY];
      const [newX, newY] = [oldX + dx, oldY + dy];
      const oldDegrees = (Math.atan2(oldY, oldX) * 180) / Math.PI;
      const newDegrees = (Math.atan2(newY, newX) * 180) / Math.PI;
      const stretch = Math.hypot(newX, newY) / Math.hypot(oldX, oldY);
      line.setAttribute(
        "transform",
        `translate(${pivotX} ${pivotY}) rotate(${newDegrees}) scale(${stretch} 1) ` +
          `rotate(${-oldDegrees}) translate(${-pivotX} ${-pivotY})`,
      );
    }
  }

  /**
   * @param {SVGElement[]} elements
   * @param {Record<string, number[]>} indicesByClass
   */
  #addClasses(elements, indicesByClass = {}) {
    for (const [name, indices] of Object.entries(indicesByClass)) {
      for (const element of indices.map((index) => elements[index]).filter(Boolean)) {
        element.classList.add(name);
        this.#appliedClasses.push([element, name]);
      }
    }
  }

  /**
   * Draw a halo behind a node and the arrowheads at it. `level` sets its width, and 0 hides it.
   *
   * @param {number} nodeIndex
   * @param {number} level
   */
  #markChange(nodeIndex, level) {
    const node = this.#nodes[nodeIndex];
    if (level && !this.#changeMarks[nodeIndex]) {
      const d = node.querySelector(".tg-rim")?.getAttribute("d") ?? "";
      const attributes = { class: "tg-change-mark", "data-mark": node.dataset.name ?? "", d };
      this.#changeMarks[nodeIndex] = createSvgElement("path", attributes);
      this.svg?.prepend(this.#changeMarks[nodeIndex]);
    }
    this.#changeMarks[nodeIndex]?.setAttribute("data-level", String(level));
  }

  /** @param {SVGElement} row */
  #describeBar(row) {
    const index = this.#bars.findIndex((bar) => bar.row === row);
    const belief = this.cursor?.beliefs.getValue(index);
    const exactProbability = this.#exactMarginals[index];
    const lines = [`${row.dataset.variable} = ${row.dataset.state}`];
    if (belief !== undefined) lines.push(`belief ${formatNumber(belief)}`);
    if (exactProbability != null) lines.push(`exact ${formatNumber(exactProbability)}`);
    if (this.#changeDescriptions[index]) lines.push(this.#changeDescriptions[index]);
    if (!this.#isReadonly) {
      lines.push(`Click to ${row.classList.contains("tg-observed") ? "retract" : "observe"}`);
    }
    return lines;
  }

  /** @param {number} index */
  #describeArrow(index) {
    const endpoints = this.#getEndpoints(this.#arrows[index]);
    const title = endpoints.map((node) => node.dataset.name).join(" → ");
    const residual = this.cursor?.residuals.getValue(index);
    if (!this.cursor || residual === undefined) return [title];
    const entries = this.cursor.getMessage(index).map(formatNumber);
    return [title, `[${entries.join(", ")}]`, `residual ${formatNumber(residual)}`];
  }

  /** @param {number} arrowIndex */
  #getPath(arrowIndex) {
    return this.#lines[arrowIndex]?.getAttribute("d") ?? "";
  }

  /**
   * Return a line's source node and target node.
   *
   * @param {SVGElement} line
   */
  #getEndpoints(line) {
    return parseNumbers(line.dataset.ends).map((index) => this.#nodes[index]);
  }
}
