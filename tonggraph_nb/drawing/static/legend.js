// The contents of the legends under the picture.

import { createElement } from "./dom.js";

/** @import { ChangesPayload, FramesPayload, StylesPayload } from "./payloads.js" */

/**
 * @param {FramesPayload["legend"]} legend
 * @param {StylesPayload} styles
 */
export function createResidualLegend(legend, { colors, widths }) {
  const items = legend.flatMap(([label, level]) => [
    createElement("i", { style: `border-top: ${widths[level]}px solid ${colors[level]}` }),
    label,
  ]);
  return items.length ? ["residual", ...items] : [];
}

/** @param {ChangesPayload} changes */
export function createChangeLegend({ title, level_labels: labels }) {
  const items = labels.flatMap((label, index) => [
    createElement("i", { class: "tg-change-swatch", "data-level": index + 1 }),
    label,
  ]);
  return [title, ...items];
}
