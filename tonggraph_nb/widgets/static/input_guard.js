// Guards a workbench's controls against unintended input, and against loss of the keyboard focus.

// After a click on one of these, another item or control can take its position under the pointer.
const SINGLE_CLICK_BUTTON = ".tg-chip, .tg-cross, .tg-up, .tg-single-click";
// The first option of an action menu is its placeholder. Each other option runs a command.
const ACTION_MENU = ":is(.tg-menu, .tg-action-menu) > select";
// The keys that change the option of a closed menu, and do not open it.
const MENU_NAVIGATION_KEY = /^(\S|Arrow\w+|Page\w+|Home|End)$/u;
const MODIFIER_KEYS = ["Shift", "Control", "Meta", "CapsLock", "AltGraph"];

/**
 * Adds a capturing listener for the events whose target is in the workbench.
 *
 * @typedef {<Type extends keyof DocumentEventMap>(
 *   type: Type,
 *   listener: (target: Element, event: DocumentEventMap[Type]) => void,
 * ) => void} AddListener
 */

/** @param {Event} event */
function cancelEvent(event) {
  event.preventDefault();
  event.stopPropagation();
}

/**
 * Make a double click, or a held Enter key, activate a `SINGLE_CLICK_BUTTON` once.
 *
 * @param {AddListener} addListener
 */
function ignoreRepeatedClicks(addListener) {
  let isGuarding = false;
  addListener("click", (target, event) => {
    if (event.detail <= 1) isGuarding = target.closest(SINGLE_CLICK_BUTTON) !== null;
    else if (isGuarding) cancelEvent(event);
  });
  // The second press would move the focus, possibly out of the workbench.
  addListener("mousedown", (_, event) => {
    if (event.detail > 1 && isGuarding) cancelEvent(event);
  });
  addListener("keydown", (target, event) => {
    const isRepeatedEnter = event.repeat && event.key === "Enter";
    if (isRepeatedEnter && target.matches(SINGLE_CLICK_BUTTON)) cancelEvent(event);
  });
}

/**
 * Make keys on a closed `ACTION_MENU` only preview an option, which Enter then confirms.
 *
 * @param {AddListener} addListener
 */
function deferMenuActions(addListener) {
  let isNavigating = false;
  /** @type {HTMLSelectElement | null} The menu that shows an unconfirmed option. */
  let pendingMenu = null;

  function resetPendingMenu() {
    if (pendingMenu) pendingMenu.selectedIndex = 0;
    pendingMenu = null;
  }

  /**
   * @param {Element} target
   * @param {KeyboardEvent} event
   */
  function handleKey(target, event) {
    if (!target.matches(ACTION_MENU) || MODIFIER_KEYS.includes(event.key)) return;
    if (event.key === "Enter") {
      isNavigating = false;
      if (!pendingMenu) return;
      pendingMenu = null;
      cancelEvent(event);
      target.dispatchEvent(new Event("change", { bubbles: true }));
      return;
    }
    // An open menu reports no change for the option that it opened with, so that is reset first.
    if (event.altKey || !MENU_NAVIGATION_KEY.test(event.key)) resetPendingMenu();
    // The key's default action dispatches `change` before this timer runs.
    isNavigating = true;
    setTimeout(() => (isNavigating = false));
  }

  addListener("keydown", handleKey);
  addListener("keypress", handleKey);
  addListener("mousedown", resetPendingMenu);
  addListener("focusout", resetPendingMenu);
  addListener("change", (target, event) => {
    if (!(target instanceof HTMLSelectElement && target.matches(ACTION_MENU))) return;
    pendingMenu = isNavigating ? target : null;
    if (pendingMenu) event.stopPropagation();
  });
}

/** @param {Element} element */
function isAvailable(element) {
  return element.getClientRects().length > 0 && !element.matches(":disabled");
}

/**
 * Focus a container, with the notebook's shortcuts suppressed until it loses the focus.
 *
 * @param {HTMLElement} container
 */
function focusContainer(container) {
  container.tabIndex = -1;
  container.dataset.lmSuppressShortcuts = "true";
  container.focus({ preventScroll: true });
  container.addEventListener("blur", function restoreAttributes() {
    if (document.activeElement === container) return; // Only the window lost the focus.
    container.removeEventListener("blur", restoreAttributes);
    container.removeAttribute("tabindex");
    delete container.dataset.lmSuppressShortcuts;
  });
}

/**
 * When the focused control is removed, hidden or disabled, focus its nearest visible container.
 * Otherwise the focus would leave the workbench, which would no longer receive Ctrl+Z.
 *
 * @param {AddListener} addListener
 * @param {AbortSignal} signal
 */
function retainFocus(addListener, signal) {
  /** @type {Element | null} */
  let control = null;
  /** @type {HTMLElement[]} The containers of `control`, innermost first. */
  let containers = [];
  // A hidden element is reported as resized to zero, though only at the next frame.
  const resizeObserver = new ResizeObserver(restoreFocus);
  const mutationObserver = new MutationObserver(restoreFocus);

  function stopObserving() {
    control = null;
    resizeObserver.disconnect();
    mutationObserver.disconnect();
  }

  function restoreFocus() {
    if (!control) return;
    const { activeElement, body } = document;
    if (isAvailable(control)) {
      if (activeElement !== control) stopObserving();
      return;
    }
    const isFocusLost = activeElement === body || activeElement === control;
    stopObserving();
    const container = containers.find(isAvailable);
    if (isFocusLost && container) focusContainer(container);
  }

  addListener("focusin", (target, event) => {
    stopObserving();
    control = target;
    containers = event
      .composedPath()
      .slice(1)
      .filter((node) => node instanceof HTMLElement)
      .filter((node) => node.matches(".tg-workbench, .tg-workbench .widget-box"));
    resizeObserver.observe(target);
    mutationObserver.observe(target, { attributeFilter: ["disabled"] });
    for (const container of containers) mutationObserver.observe(container, { childList: true });
  });
  addListener("focusout", () => setTimeout(restoreFocus));
  signal.addEventListener("abort", stopObserving);
}

export default {
  /** @param {{el: HTMLElement}} context */
  render({ el }) {
    el.style.display = "none";
    const controller = new AbortController();
    const { signal } = controller;
    /** @type {AddListener} */
    const addListener = (type, listener) => {
      // `el` is not yet attached, so the workbench is looked up for each event.
      document.addEventListener(
        type,
        (event) => {
          const { target } = event;
          const workbench = el.closest(".tg-workbench");
          if (target instanceof Element && workbench?.contains(target)) listener(target, event);
        },
        { capture: true, signal },
      );
    };
    ignoreRepeatedClicks(addListener);
    deferMenuActions(addListener);
    retainFocus(addListener, signal);
    return () => controller.abort();
  },
};
