// Classify pointer input as hover, click, node drag, pan or zoom.

import { getEventTarget } from "./dom.js";

/** @import { Viewport } from "./viewport.js" */

/**
 * Offsets are in the scene's points, and (x, y) is in client pixels.
 *
 * @typedef {object} PointerHandlers
 * @property {(target: HTMLElement | SVGElement) => SVGElement | null} findDraggableNode
 * @property {(target: HTMLElement | SVGElement, x: number, y: number) => void} onHover
 * @property {() => void} onHoverEnd
 * @property {(target: HTMLElement | SVGElement) => void} onClick
 * @property {(node: SVGElement, dx: number, dy: number) => void} onDrag
 * @property {(node: SVGElement, dx: number, dy: number) => void} onDrop
 */

/**
 * @typedef {object} Gesture
 * @property {HTMLElement | SVGElement} target
 * @property {SVGElement | null} node The node to drag. Without one, dragging pans.
 * @property {number} startX
 * @property {number} startY
 * @property {number} dx
 * @property {number} dy
 * @property {boolean} isDragging
 */

// A press that moves no further than this is a click.
const DRAG_THRESHOLD_PIXELS = 4;

/**
 * @param {HTMLElement} container
 * @param {Viewport} viewport
 * @param {PointerHandlers} handlers
 */
export function addPointerListeners(container, viewport, handlers) {
  /** @type {Gesture | null} */
  let gesture = null;

  container.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    const target = getEventTarget(event);
    const node = handlers.findDraggableNode(target);
    const { clientX: startX, clientY: startY } = event;
    gesture = { target, node, startX, startY, dx: 0, dy: 0, isDragging: false };
    container.setPointerCapture(event.pointerId);
  });
  container.addEventListener("pointermove", (event) => {
    if (!gesture) {
      handlers.onHover(getEventTarget(event), event.clientX, event.clientY);
      return;
    }
    const [dx, dy] = [event.clientX - gesture.startX, event.clientY - gesture.startY];
    gesture.isDragging ||= Math.hypot(dx, dy) > DRAG_THRESHOLD_PIXELS;
    if (!gesture.isDragging) return;
    handlers.onHoverEnd();
    if (gesture.node) handlers.onDrag(gesture.node, dx / viewport.scale, dy / viewport.scale);
    else viewport.panBy(dx - gesture.dx, dy - gesture.dy);
    Object.assign(gesture, { dx, dy });
  });
  container.addEventListener("pointerup", () => {
    if (!gesture) return;
    const { target, node, isDragging, dx, dy } = gesture;
    gesture = null;
    if (!isDragging) handlers.onClick(target);
    else if (node) handlers.onDrop(node, dx / viewport.scale, dy / viewport.scale);
  });
  container.addEventListener("pointercancel", () => (gesture = null));
  container.addEventListener("pointerleave", handlers.onHoverEnd);

  // The wheel scrolls the notebook, unless the picture has the focus or Ctrl is held.
  container.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey && document.activeElement !== container) return;
      event.preventDefault();
      const { x, y, width, height } = container.getBoundingClientRect();
      const factor = Math.exp(-Math.max(-60, Math.min(event.deltaY, 60)) / 300);
      viewport.zoomBy(factor, event.clientX - x - width / 2, event.clientY - y - height / 2);
    },
    { passive: false },
  );
}
