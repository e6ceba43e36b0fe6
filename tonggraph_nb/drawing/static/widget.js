// The entry module of the player widget: the player, and its integration with the workbench.

import { decodeBase64 } from "./base64.js";
import { createElement, getEventTarget } from "./dom.js";
import { Player } from "./player.js";

/** @import { DownloadMessage, PlayerModel } from "./payloads.js" */

// The browser reads a download's URL asynchronously, so it is revoked only after this delay.
const REVOKE_DELAY_MS = 60_000;

/** @param {DownloadMessage} message */
async function saveFile({ name, content, copy }) {
  const bytes = decodeBase64(content);
  if (copy) {
    try {
      await navigator.clipboard.writeText(new TextDecoder().decode(bytes));
      return;
    } catch {
      // The page has no permission to write to the clipboard, so the file is downloaded.
    }
  }
  const url = URL.createObjectURL(new Blob([bytes]));
  createElement("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), REVOKE_DELAY_MS);
}

/**
 * Stop keys on the workbench's controls from cutting or adding notebook cells, and bind Ctrl-Z.
 *
 * @param {HTMLElement} workbench
 */
function overrideNotebookShortcuts(workbench) {
  workbench.addEventListener("focusin", (event) => {
    const target = getEventTarget(event);
    if (target.matches("select, button, [role=tab]")) target.dataset.lmSuppressShortcuts = "true";
  });
  workbench.addEventListener("keydown", (event) => {
    const isUndoKey = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z";
    if (!isUndoKey || getEventTarget(event).matches("input[type=text], .tg-grid input")) return;
    event.preventDefault();
    const button = workbench.querySelector(event.shiftKey ? ".tg-redo" : ".tg-undo");
    if (button instanceof HTMLElement) button.click();
  });
}

/**
 * Once `root` is in a rendered workbench, report the view to Python and follow the results panel.
 * The convergence plot there is another widget, which can be redrawn while the player is idle.
 *
 * @param {Player} player
 * @param {HTMLElement} root
 * @returns {() => void} A function that undoes this.
 */
function connectToWorkbench(player, root) {
  const resultsObserver = new MutationObserver(() => player.updatePlotCursors());
  let isConnected = false;
  let requestId = requestAnimationFrame(function pollAttachment() {
    if (!player.isLive) return;
    const workbench = root.closest(".tg-workbench");
    const results = workbench?.querySelector(".tg-results");
    if (!(workbench instanceof HTMLElement) || !results || !root.isConnected) {
      requestId = requestAnimationFrame(pollAttachment);
      return;
    }
    resultsObserver.observe(results, { childList: true, subtree: true });
    overrideNotebookShortcuts(workbench);
    isConnected = true;
    player.sendEvent({ type: "painted" });
  });
  return () => {
    cancelAnimationFrame(requestId);
    if (isConnected) player.sendEvent({ type: "removed" });
    resultsObserver.disconnect();
  };
}

// The hooks that anywidget calls: once for each model, and once for each view.
export default {
  /** @param {{model: PlayerModel}} context */
  initialize({ model }) {
    model.on("msg:custom", saveFile);
  },
  /** @param {{model: PlayerModel, el: HTMLElement}} context */
  render({ model, el }) {
    const player = new Player(model, el);
    const disconnect = connectToWorkbench(player, el);
    return () => {
      disconnect();
      player.dispose();
    };
  },
};
