// The Open button, which uploads in chunks, and the banner that appears when the kernel is gone.

/**
 * The parts of JupyterLab's kernel connection that are used here.
 *
 * @typedef {object} Kernel
 * @property {boolean} isDisposed
 * @property {string} status
 * @property {string} connectionStatus
 * @property {Record<"connect" | "disconnect", (slot: () => void) => void>} statusChanged
 */

/**
 * @typedef {object} TransferState
 * @property {string} hint
 * @property {number} max_upload_bytes
 * @property {DataView<ArrayBuffer>} backup An SQLite file, or empty.
 * @property {string} backup_name
 */

/**
 * @typedef {object} TransferModel
 * @property {<Key extends keyof TransferState>(key: Key) => TransferState[Key]} get
 * @property {(event: object, callbacks?: undefined, buffers?: ArrayBuffer[]) => void} send
 * @property {{kernel?: Kernel | null}} [widget_manager]
 */

// Jupyter closes the connection on a message of 10 MB.
const CHUNK_BYTES = 2 ** 20;
// A disposed connection emits no signal, so its state is polled.
const POLL_INTERVAL_MS = 1000;
// A connection that is back within this many polls is not reported.
const TOLERATED_POLL_COUNT = 2;

/**
 * @param {TransferModel} model
 * @param {File[]} files
 * @param {(fraction: number) => void} showProgress
 */
async function uploadFiles(model, files, showProgress) {
  const byteCount = files.reduce((sum, file) => sum + file.size, 0);
  model.send({ type: "start", names: files.map((file) => file.name), byte_count: byteCount });
  try {
    if (byteCount > model.get("max_upload_bytes")) return;
    for (const [index, file] of files.entries()) {
      for (let offset = 0; offset < file.size; offset += CHUNK_BYTES) {
        const chunk = await file.slice(offset, offset + CHUNK_BYTES).arrayBuffer();
        model.send({ type: "chunk", index }, undefined, [chunk]);
        showProgress(offset / file.size);
      }
    }
  } catch {
    // The file became unreadable. Python reports an upload with missing bytes.
  } finally {
    model.send({ type: "finish" });
  }
}

/** @param {string} text */
function createButton(text) {
  const className = "jupyter-widgets jupyter-button widget-button tg-button";
  return Object.assign(document.createElement("button"), { className, textContent: text });
}

/** @param {TransferModel} model */
function createOpenButton(model) {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  const button = createButton("Open");
  button.classList.add("tg-upload");
  button.title = model.get("hint");
  let isUploading = false;
  button.addEventListener("click", () => isUploading || input.click());
  input.addEventListener("change", async () => {
    const files = [...(input.files ?? [])];
    if (!files.length) return;
    isUploading = true;
    await uploadFiles(model, files, (fraction) => {
      if (fraction) button.textContent = `${Math.round(100 * fraction)}%`;
    });
    isUploading = false;
    input.value = "";
    button.textContent = "Open";
  });
  return button;
}

/** @param {TransferModel} model */
function createBanner(model) {
  const banner = Object.assign(document.createElement("div"), { className: "tg-disconnected" });
  banner.setAttribute("role", "alert");
  banner.append("This workbench has lost its kernel. Run the cell again to continue.");
  const backup = model.get("backup");
  if (backup?.byteLength) {
    const download = model.get("backup_name");
    const button = createButton(`Download ${download}`);
    button.addEventListener("click", () => {
      const href = URL.createObjectURL(new Blob([backup]));
      Object.assign(document.createElement("a"), { href, download }).click();
    });
    banner.append(button);
  }
  return banner;
}

/**
 * Show the banner in the toolbar around `root` while the kernel cannot answer.
 *
 * @param {TransferModel} model
 * @param {HTMLElement} root
 * @returns {() => void} A function that stops this.
 */
function watchKernel(model, root) {
  const kernel = model.widget_manager?.kernel;
  if (!kernel) return () => {};
  let hasExited = false;
  let failedPollCount = 0;
  /** @type {HTMLElement | null} */
  let banner = null;
  const checkStatus = () => {
    hasExited ||= kernel.isDisposed || /restarting|dead/.test(kernel.status);
  };
  kernel.statusChanged.connect(checkStatus);
  const timerId = setInterval(() => {
    checkStatus();
    failedPollCount = kernel.connectionStatus === "connected" ? 0 : failedPollCount + 1;
    if (hasExited || failedPollCount > TOLERATED_POLL_COUNT) {
      banner ??= createBanner(model);
      if (!banner.isConnected) root.closest(".tg-toolbar")?.append(banner);
    } else {
      banner?.remove();
      banner = null;
    }
  }, POLL_INTERVAL_MS);
  return () => {
    clearInterval(timerId);
    kernel.statusChanged.disconnect(checkStatus);
    banner?.remove();
  };
}

export default {
  /** @param {{model: TransferModel, el: HTMLElement}} context */
  render({ model, el }) {
    el.append(createOpenButton(model));
    model.send({ type: "attached" });
    return watchKernel(model, el);
  },
};
