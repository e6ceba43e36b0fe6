// Step through an elimination with the arrow keys, from any control of the workbench.

/** @type {Record<string, number | undefined>} A presentation remote sends PageUp and PageDown. */
const DELTA_BY_KEY = { ArrowLeft: -1, ArrowRight: 1, PageUp: -1, PageDown: 1 };
// These elements have their own use for the same keys.
const KEY_CONSUMERS = "input, textarea, [role=tab], .tg-player, .tg-grid, .tg-menu";

/**
 * The hook that anywidget calls for each view. `el` is visible only while its tab is open.
 *
 * @param {{model: {send: (event: object) => void}, el: HTMLElement}} context
 */
function renderStepKeys({ model, el }) {
  el.classList.add("tg-step-keys");
  el.tabIndex = -1;
  el.dataset.lmSuppressShortcuts = "true";
  const controller = new AbortController();
  const options = { capture: true, signal: controller.signal };
  const takeFocus = () => el.focus({ preventScroll: true });

  /** @param {Event} event */
  const findWorkbenchTarget = ({ target }) =>
    target instanceof Element && el.closest(".tg-workbench")?.contains(target) ? target : null;

  /** @param {KeyboardEvent} event */
  const sendStep = (event) => {
    const delta = DELTA_BY_KEY[event.key];
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;
    if (!delta || hasModifier) return;
    const target = findWorkbenchTarget(event);
    if (!target || target.closest(KEY_CONSUMERS) || !el.checkVisibility()) return;
    event.preventDefault();
    event.stopPropagation();
    model.send({ type: "step", delta });
  };

  /** @param {KeyboardEvent | PointerEvent} event */
  const focusAfterTabActivation = (event) => {
    if (event instanceof KeyboardEvent && !["Enter", " "].includes(event.key)) return;
    // A hidden element cannot take the focus, so this has no effect if another tab opens.
    if (findWorkbenchTarget(event)?.closest("[role=tab]")) requestAnimationFrame(takeFocus);
  };

  window.addEventListener("keydown", sendStep, options);
  window.addEventListener("keydown", focusAfterTabActivation, options);
  window.addEventListener("pointerup", focusAfterTabActivation, options);
  return () => controller.abort();
}

export default { render: renderStepKeys };
