// A table of text inputs with a spreadsheet's keys. Python parses, validates and sums the numbers.

/** @import { WidgetModel } from "../../drawing/static/payloads.js" */

/**
 * The labels of one page of a table.
 *
 * @typedef {object} TableShape
 * @property {unknown} key Identifies the table in each event.
 * @property {string} title
 * @property {number} first_row The index in the whole table of the page's first row.
 * @property {string[]} parents The variables that label the rows.
 * @property {string[][]} labels By row: the state of each parent.
 * @property {string} child
 * @property {string[]} states The column labels.
 * @property {boolean} [readonly]
 */

/**
 * @typedef {object} TablePayload
 * @property {TableShape} [shape]
 * @property {string[][]} [cells]
 * @property {string[][]} [exact_cells] The unrounded values, for the clipboard.
 * @property {string[]} [sums]
 * @property {number[][]} [shades] The intensity of each cell's background, from 0 to 1.
 */

/**
 * @typedef {object} DraftRow
 * @property {Record<number, string>} cells
 * @property {number[]} invalid_columns
 * @property {string} sum
 * @property {string} error
 */

/**
 * @typedef {object} GridState
 * @property {TablePayload} table
 * @property {{acknowledged_sequence?: number, rows?: Record<number, DraftRow>}} drafts
 * @property {number[]} highlighted_cell A row of the whole table and a column, or empty.
 */

/**
 * @typedef {object} GridEvent
 * @property {"type" | "commit" | "paste" | "discard" | "select"} type
 * @property {unknown} key
 * @property {number} row
 * @property {number} column
 * @property {string} [text]
 * @property {number} sequence
 */

/** @typedef {WidgetModel<GridState, GridEvent>} GridModel */
/** @typedef {[row: number, column: number]} Position A cell of the current page. */

// A table can be highlighted while it is still hidden, so scrolling waits for its layout.
const SCROLL_DELAY_MS = 100;
// Cells are as wide as the longest value, and at least wide enough to type 0.125.
const MIN_TEXT_LENGTH = 5;
// Row labels are pinned only while they leave the rest of the visible width to the cells.
const MAX_PINNED_FRACTION = 0.7;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function appendElement(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

/**
 * @param {HTMLTableRowElement} row
 * @param {string} text
 * @param {number} index The index of the label's column, whose offset `pinLabels` sets.
 * @param {Partial<HTMLTableCellElement>} properties
 */
function appendRowLabel(row, text, index, properties) {
  const label = appendElement(row, "th", { textContent: text, title: text, ...properties });
  label.className = "tg-row-label";
  label.style.left = `var(--tg-label-offset-${index})`;
}

/**
 * Set the offsets of the sticky row labels, and keep a focused cell clear of all sticky cells.
 *
 * @param {HTMLElement} root
 */
function pinLabels(root) {
  const [header, sumHeader] = ["thead", "thead .tg-sum"].map((name) => root.querySelector(name));
  if (!header || !sumHeader) return;
  const offsets = [0];
  for (const label of header.querySelectorAll(".tg-row-label")) {
    offsets.push(offsets[offsets.length - 1] + label.getBoundingClientRect().width);
  }
  const [top, right, left] = [header.clientHeight, sumHeader.clientWidth, offsets.pop() ?? 0];
  const isPinned = left + right <= MAX_PINNED_FRACTION * root.clientWidth;
  offsets.forEach((offset, index) => {
    root.style.setProperty(`--tg-label-offset-${index}`, isPinned ? `${offset}px` : "auto");
  });
  root.style.scrollPadding = `${top}px ${right}px 0 ${isPinned ? left : 0}px`;
}

/**
 * @param {HTMLTableElement} table
 * @param {TableShape} shape
 */
function appendHeader(table, { parents, child, states, readonly }) {
  const variableRow = table.createTHead().insertRow();
  const stateRow = table.createTHead().insertRow();
  parents.forEach((name, index) => {
    appendRowLabel(variableRow, name, index, { rowSpan: 2 });
  });
  const colSpan = states.length;
  appendElement(variableRow, "th", { textContent: child, colSpan, className: "tg-child" });
  if (!readonly) {
    appendElement(variableRow, "th", { textContent: "sum", rowSpan: 2, className: "tg-sum" });
  }
  for (const state of states) appendElement(stateRow, "th", { textContent: state, title: state });
}

/**
 * @param {HTMLTableSectionElement} body
 * @param {TableShape} shape
 * @param {number} row
 */
function appendRow(body, { parents, labels, child, states, readonly = false }, row) {
  const element = appendElement(body, "tr");
  labels[row].forEach((label, index) => appendRowLabel(element, label, index, { scope: "row" }));
  const condition = labels[row].map((label, index) => `${parents[index]} = ${label}`).join(", ");
  const inputs = states.map((state, column) => {
    const input = appendElement(appendElement(element, "td"), "input", {
      size: 1,
      spellcheck: false,
      readOnly: readonly,
      ariaLabel: `${child} = ${state}${condition && ` given ${condition}`}`,
    });
    Object.assign(input.dataset, { row, column });
    return input;
  });
  const sumCell = appendElement(element, "td", { className: "tg-sum", hidden: readonly });
  return { element, inputs, sumCell };
}

/**
 * @param {HTMLInputElement} input
 * @returns {Position}
 */
function getPosition(input) {
  return [Number(input.dataset.row), Number(input.dataset.column)];
}

/** @param {HTMLInputElement} input */
function isPartiallySelected({ selectionStart, selectionEnd, value }) {
  return (selectionEnd ?? 0) - (selectionStart ?? 0) < value.length;
}

/**
 * Return the move that a key makes. Left and right leave a cell only from the ends of its text.
 *
 * @param {KeyboardEvent} event
 * @param {HTMLInputElement} input
 * @returns {Position | null}
 */
function getKeyOffset({ key, shiftKey }, { selectionStart, selectionEnd, value }) {
  if (key === "ArrowUp") return [-1, 0];
  if (key === "ArrowDown") return [1, 0];
  if (key === "Enter") return [shiftKey ? -1 : 1, 0];
  if (key === "ArrowLeft" && selectionStart === 0) return [0, -1];
  if (key === "ArrowRight" && selectionEnd === value.length) return [0, 1];
  return null;
}

class Grid {
  #model;
  #root;
  /** @type {TableShape | undefined} */
  #shape;
  /** @type {ReturnType<typeof appendRow>[]} */
  #rows = [];
  /** The sequence number of the latest event. */
  #sequence = 0;
  /** @type {Position} The focused cell. */
  #anchor = [0, 0];
  /** @type {Position | null} The opposite corner of the selected range. Null without the focus. */
  #corner = null;
  #hasUncommittedInput = false;
  #resizeObserver = new ResizeObserver(() => pinLabels(this.#root));

  /**
   * @param {GridModel} model
   * @param {HTMLElement} root
   */
  constructor(model, root) {
    this.#model = model;
    this.#root = root;
    root.classList.add("tg-grid");
    root.dataset.lmSuppressShortcuts = "true";
    this.#addListeners();
    model.on("change:table", () => this.#renderValues());
    model.on("change:drafts", () => this.#renderValues());
    model.on("change:table", () => this.#highlightCell());
    model.on("change:highlighted_cell", () => this.#highlightCell());
    this.#renderValues();
    this.#highlightCell();
  }

  /** @param {TableShape | undefined} shape */
  #buildTable(shape) {
    this.#shape = shape;
    this.#resizeObserver.disconnect();
    this.#root.replaceChildren();
    this.#rows = [];
    this.#corner = null;
    this.#hasUncommittedInput = false;
    if (!shape) return;
    const table = appendElement(this.#root, "table", { ariaLabel: shape.title });
    appendHeader(table, shape);
    const body = table.createTBody();
    this.#rows = shape.labels.map((_, row) => appendRow(body, shape, row));
    for (const element of [this.#root, ...table.querySelectorAll("thead tr:first-child th")]) {
      this.#resizeObserver.observe(element);
    }
  }

  #renderValues() {
    const { shape, cells = [], sums, shades } = this.#model.get("table");
    const { acknowledged_sequence: acknowledgedSequence = 0, rows: drafts } =
      this.#model.get("drafts");
    if (JSON.stringify(shape) !== JSON.stringify(this.#shape)) this.#buildTable(shape);
    // Until Python has acknowledged every event, the inputs hold newer text than the model.
    const isSynchronized = shape?.readonly || acknowledgedSequence >= this.#sequence;
    this.#sequence = Math.max(this.#sequence, acknowledgedSequence);
    if (!shape) return;
    const textLength = Math.max(MIN_TEXT_LENGTH, ...new Set(cells.flat().map((t) => t.length)));
    this.#root.style.setProperty("--tg-text-length", String(textLength));
    this.#rows.forEach(({ element, inputs, sumCell }, row) => {
      const draft = drafts?.[shape.first_row + row];
      element.classList.toggle("tg-draft", Boolean(draft));
      element.title = draft ? `Draft. ${draft.error}` : "";
      const sum = draft?.sum ?? sums?.[row] ?? "";
      if (sumCell.textContent !== sum) sumCell.textContent = sum;
      inputs.forEach((input, column) => {
        input.classList.toggle("tg-bad", Boolean(draft?.invalid_columns.includes(column)));
        if (shades) input.style.setProperty("--tg-shade", String(shades[row][column]));
        const text = draft?.cells[column] ?? cells[row][column];
        if (!isSynchronized || input.value === text) return;
        input.value = text;
        if (input === document.activeElement) input.select();
      });
    });
  }

  #highlightCell() {
    const root = this.#root;
    root.querySelector(".tg-pointed")?.classList.remove("tg-pointed");
    const [row, column] = this.#model.get("highlighted_cell");
    const input = this.#findInput([row - (this.#shape?.first_row ?? 0), column]);
    input?.classList.add("tg-pointed");
    if (!input || root.contains(document.activeElement)) return;
    // `scrollIntoView` would also scroll the notebook.
    setTimeout(() => {
      const [cell, view] = [input.getBoundingClientRect(), root.getBoundingClientRect()];
      const margin = (parseFloat(root.style.scrollPaddingRight) || 0) + 16;
      root.scrollBy(cell.right - view.right + margin, cell.bottom - view.bottom + view.height / 4);
    }, SCROLL_DELAY_MS);
  }

  /**
   * @param {Position} position
   * @returns {HTMLInputElement | undefined}
   */
  #findInput([row, column]) {
    return this.#rows[row]?.inputs[column];
  }

  /**
   * @param {GridEvent["type"]} type
   * @param {Position} position
   * @param {string} [text]
   */
  #sendEvent(type, [row, column], text) {
    if (!this.#shape) return;
    const { key, first_row: firstRow } = this.#shape;
    this.#model.send({ type, key, row: firstRow + row, column, text, sequence: ++this.#sequence });
  }

  /** Return the inputs of the selected range, by row. */
  #getSelectedInputs() {
    const [anchor, corner] = [this.#anchor, this.#corner ?? this.#anchor];
    const [[top, bottom], [left, right]] = [0, 1].map((axis) =>
      [anchor[axis], corner[axis]].sort((a, b) => a - b),
    );
    return this.#rows.slice(top, bottom + 1).map(({ inputs }) => inputs.slice(left, right + 1));
  }

  /** @param {Position | null} corner */
  #extendSelection(corner) {
    this.#corner = corner;
    for (const input of this.#root.querySelectorAll(".tg-block")) {
      input.classList.remove("tg-block");
    }
    const inputs = this.#getSelectedInputs().flat();
    if (inputs.length > 1) for (const input of inputs) input.classList.add("tg-block");
  }

  /** @param {HTMLInputElement} input */
  #commitInput(input) {
    if (this.#hasUncommittedInput) this.#sendEvent("commit", getPosition(input));
    this.#hasUncommittedInput = false;
  }

  /**
   * Add a delegated listener for the events of all inputs.
   *
   * @template {keyof HTMLElementEventMap} Type
   * @param {Type} type
   * @param {(input: HTMLInputElement, event: HTMLElementEventMap[Type]) => void} listener
   */
  #addInputListener(type, listener) {
    this.#root.addEventListener(type, (event) => {
      if (event.target instanceof HTMLInputElement) listener(event.target, event);
    });
  }

  #addListeners() {
    this.#addInputListener("focusin", (input) => {
      this.#anchor = getPosition(input);
      this.#extendSelection(this.#anchor);
      input.select();
      if (this.#shape?.readonly) this.#sendEvent("select", this.#anchor);
      // Focus alone does not scroll a cell that is partly covered by a sticky one.
      else input.scrollIntoView({ block: "nearest", inline: "nearest" });
    });
    this.#addInputListener("focusout", (input) => {
      this.#commitInput(input);
      this.#extendSelection(null);
    });
    this.#addInputListener("input", (input) => {
      this.#hasUncommittedInput = true;
      this.#sendEvent("type", getPosition(input), input.value);
    });
    this.#addInputListener("mouseover", (input, event) => {
      if (event.buttons === 1 && this.#corner) this.#extendSelection(getPosition(input));
    });
    this.#addInputListener("mousedown", (input, event) => this.#handleMouseDown(input, event));
    this.#addInputListener("keydown", (input, event) => this.#handleKeyDown(input, event));
    this.#addInputListener("copy", (input, event) => this.#handleCopy(input, event));
    this.#addInputListener("paste", (input, event) => this.#handlePaste(input, event));
  }

  /**
   * @param {HTMLInputElement} input
   * @param {MouseEvent} event
   */
  #handleMouseDown(input, event) {
    if (input === document.activeElement && !event.shiftKey) {
      this.#extendSelection(this.#anchor);
      return;
    }
    // The default action would place a caret, and so deselect the text that `focusin` selects.
    event.preventDefault();
    if (event.shiftKey && this.#corner) this.#extendSelection(getPosition(input));
    else input.focus();
  }

  /**
   * @param {HTMLInputElement} input
   * @param {KeyboardEvent} event
   */
  #handleKeyDown(input, event) {
    const offset = getKeyOffset(event, input);
    if (event.key === "Escape") {
      this.#hasUncommittedInput = false;
      this.#sendEvent("discard", this.#anchor);
    } else if (offset) {
      const isExtending = event.shiftKey && event.key !== "Enter";
      const [row, column] = (isExtending && this.#corner) || this.#anchor;
      /** @type {Position} */
      const destination = [row + offset[0], column + offset[1]];
      // Enter also commits a draft from an earlier visit to the row.
      this.#hasUncommittedInput ||= event.key === "Enter";
      if (!isExtending) this.#commitInput(input);
      const destinationInput = this.#findInput(destination);
      if (!destinationInput) input.select();
      else if (isExtending) this.#extendSelection(destination);
      else destinationInput.focus();
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  /**
   * Copy the selected range as tab-separated text, with unedited cells at full precision.
   *
   * @param {HTMLInputElement} focusedInput
   * @param {ClipboardEvent} event
   */
  #handleCopy(focusedInput, event) {
    const selectedInputs = this.#getSelectedInputs();
    if (isPartiallySelected(focusedInput) && selectedInputs.flat().length === 1) return;
    const { cells = [], exact_cells: exactCells = cells } = this.#model.get("table");
    /** @param {HTMLInputElement} input */
    const getText = (input) => {
      const [row, column] = getPosition(input);
      return input.value === cells[row][column] ? exactCells[row][column] : input.value;
    };
    const lines = selectedInputs.map((inputs) => inputs.map(getText).join("\t"));
    event.clipboardData?.setData("text/plain", lines.join("\n"));
    event.preventDefault();
  }

  /**
   * @param {HTMLInputElement} input
   * @param {ClipboardEvent} event
   */
  #handlePaste(input, event) {
    const text = event.clipboardData?.getData("text/plain") ?? "";
    if (isPartiallySelected(input) && !/\s/.test(text)) return;
    event.preventDefault();
    this.#sendEvent("paste", getPosition(this.#getSelectedInputs()[0][0]), text);
  }
}

export default {
  /** @param {{model: GridModel, el: HTMLElement}} context */
  render({ model, el }) {
    new Grid(model, el);
  },
};
