// Create and query elements, with the types that the other modules expect.

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...(Node | string)} children
 */
export function createElement(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Node} children
 */
export function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return populateElement(element, attributes, children);
}

/**
 * @template {Element} ElementType
 * @param {ElementType} element
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * Return the descendants that match a selector which only SVG elements match.
 *
 * @param {Element} root
 * @param {string} selector
 */
export function querySvgElements(root, selector) {
  return /** @type {SVGElement[]} */ ([...root.querySelectorAll(selector)]);
}

/**
 * Return the nearest of `element` and its ancestors that matches such a selector.
 *
 * @param {Element} element
 * @param {string} selector
 */
export function findSvgAncestor(element, selector) {
  return /** @type {SVGElement | null} */ (element.closest(selector));
}

/** @param {Event} event */
export function getEventTarget(event) {
  return /** @type {HTMLElement | SVGElement} */ (event.target);
}

/**
 * Parse a data attribute that holds numbers separated by spaces.
 *
 * @param {string | undefined} text
 */
export function parseNumbers(text) {
  return text?.split(" ").map(Number) ?? [];
}
