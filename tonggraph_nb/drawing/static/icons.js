// Buttons with an icon in place of their label.

import { createElement, createSvgElement } from "./dom.js";

const ICON_PATHS = {
  Rewind: "M3 3h2v10H3zM13 3v10L6 8z",
  "Step back": "M11 3 5 8l6 5v-2.4L7.9 8 11 5.4z",
  Play: "M4 2.5v11L13.5 8z",
  Pause: "M4 3h3v10H4zM9 3h3v10H9z",
  "Step forward": "M5 3l6 5-6 5v-2.4L8.1 8 5 5.4z",
  "Skip to end": "M11 3h2v10h-2zM3 3v10l7-5z",
  "Zoom in": "M7 3h2v4h4v2H9v4H7V9H3V7h4z",
  "Zoom out": "M3 7h10v2H3z",
  Fit: "M2 2h5v2H4v3H2zM9 2h5v5h-2V4H9zM2 9h2v3h3v2H2zM12 9h2v5H9v-2h3z",
};

/**
 * @param {HTMLButtonElement} button
 * @param {keyof typeof ICON_PATHS} label
 */
export function setIcon(button, label) {
  button.title = label;
  button.setAttribute("aria-label", label);
  const path = createSvgElement("path", { d: ICON_PATHS[label] });
  button.replaceChildren(createSvgElement("svg", { viewBox: "0 0 16 16" }, path));
}

/**
 * @param {keyof typeof ICON_PATHS} label
 * @param {() => void} onClick
 */
export function createIconButton(label, onClick) {
  const button = createElement("button", { type: "button" });
  setIcon(button, label);
  button.addEventListener("click", onClick);
  return button;
}
