// Zoom, pan and fit an SVG element by setting its viewBox.

/** @typedef {{x: number, y: number, scale: number}} Camera The centre, and pixels per point. */

// Fitting magnifies by at most this much, so that a single node does not fill the view.
const MAX_FIT_SCALE = 1.5;
const MAX_SCALE = 6;

export class Viewport {
  #container;
  #resizeObserver = new ResizeObserver(() => this.#updateViewBox());
  /** @type {SVGSVGElement | null} */
  #svg = null;
  #contentSize = { width: 1, height: 1 };
  /** The layout coordinates of the SVG's top left corner. */
  #origin = [0, 0];
  /** @type {Camera | null} Null while the scene is fitted to the container. */
  #camera = null;

  /** @param {HTMLElement} container */
  constructor(container) {
    this.#container = container;
    this.#resizeObserver.observe(container);
  }

  get scale() {
    return (this.#camera ?? this.#computeFittedCamera()).scale;
  }

  /**
   * Control a new SVG element. Unless `shouldFit`, the same layout coordinates stay in view.
   *
   * @param {SVGSVGElement | null} svg
   * @param {number[]} origin
   * @param {boolean} shouldFit
   */
  attachSvg(svg, origin, shouldFit) {
    this.#svg = svg;
    if (!svg) return;
    if (shouldFit) this.#camera = null;
    if (this.#camera) {
      this.#camera.x += this.#origin[0] - origin[0];
      this.#camera.y += this.#origin[1] - origin[1];
    }
    const { width, height } = svg.viewBox.baseVal;
    this.#contentSize = { width, height };
    this.#origin = origin;
    this.#updateViewBox();
  }

  fitContent() {
    this.#camera = null;
    this.#updateViewBox();
  }

  /**
   * @param {number} dx In pixels.
   * @param {number} dy
   */
  panBy(dx, dy) {
    if (!this.#svg) return;
    const camera = (this.#camera ??= this.#computeFittedCamera());
    camera.x -= dx / camera.scale;
    camera.y -= dy / camera.scale;
    this.#updateViewBox();
  }

  /**
   * Zoom about a fixed point, which is (dx, dy) pixels from the container's centre.
   *
   * @param {number} factor
   */
  zoomBy(factor, dx = 0, dy = 0) {
    if (!this.#svg) return;
    const fittedCamera = this.#computeFittedCamera();
    const camera = (this.#camera ??= fittedCamera);
    const scale = Math.min(Math.max(camera.scale * factor, fittedCamera.scale / 3), MAX_SCALE);
    camera.x += dx / camera.scale - dx / scale;
    camera.y += dy / camera.scale - dy / scale;
    camera.scale = scale;
    this.#updateViewBox();
  }

  /**
   * Centre the view on a point of the SVG, unless the whole scene is fitted.
   *
   * @param {number[]} point
   */
  revealPoint([x, y]) {
    if (!this.#camera) return;
    Object.assign(this.#camera, { x, y });
    this.#updateViewBox();
  }

  dispose() {
    this.#resizeObserver.disconnect();
  }

  /** @returns {Camera} */
  #computeFittedCamera() {
    const { clientWidth, clientHeight } = this.#container;
    const { width, height } = this.#contentSize;
    const isEnlarged = this.#container.closest(".tg-presenting, .tg-export");
    const maxScale = isEnlarged ? 2 * MAX_FIT_SCALE : MAX_FIT_SCALE;
    const scale = Math.min(clientWidth / width, clientHeight / height, maxScale);
    return { x: width / 2, y: height / 2, scale };
  }

  #updateViewBox() {
    const { clientWidth, clientHeight } = this.#container;
    if (!this.#svg || !clientWidth || !clientHeight) return;
    const { x, y, scale } = this.#camera ?? this.#computeFittedCamera();
    const [width, height] = [clientWidth / scale, clientHeight / scale];
    this.#svg.setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
    // At a small scale, strokes are widened so that they remain visible.
    this.#svg.style.setProperty("--tg-bold", Math.min(Math.max(0.65 / scale, 1), 3).toFixed(1));
  }
}
